/* pod_addresses.h: whose pod a connection comes from, by its address. It is fed the watches of pods and nodes.
 * A pod runs before its kubelet reports its address, and may run on after its object is gone. So an address that no
 * pod has is still taken for a pod's if it is in a node's podCIDRs, and nothing else can be expected there.
 * Ownership: the namespace is borrowed for the table's life, and objects for the call. */
#pragma once

#include <cJSON.h>

#include "base/address.h"
#include "codec/kinds.h"

struct pod_addresses;
struct pod_addresses *pod_addresses_new(const char *own_namespace); /* NULL when out of memory. */
void pod_addresses_free(struct pod_addresses *addresses);           /* Accepts NULL. */

/* As a watch's sink. Other kinds are ignored. After false, which is for want of memory, the kind must be listed again.
 * The table stays as it was until a list ends. */
bool pod_addresses_put(struct pod_addresses *addresses, enum kind kind, const cJSON *object, bool removed);
void pod_addresses_list_begin(struct pod_addresses *addresses, enum kind kind);
void pod_addresses_list_end(struct pod_addresses *addresses, enum kind kind);

/* 0 if the address is no tenant's: that of a node, or of a pod in kube-system or bursar's namespace. Otherwise a
 * number that the pods of a namespace share. */
uint32_t pod_addresses_tenant(struct pod_addresses *addresses, struct address address);
