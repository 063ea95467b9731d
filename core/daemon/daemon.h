/* daemon.h: the operator: one loop that turns the servers, the replica, the Lease and the certificates. */
#pragma once

#include "base/address.h"
#include "cluster/settings.h"
#include "net/kubeconfig.h"

struct daemon_options {
    struct settings settings;
    const struct kubeconfig *kubeconfig;
    const char *listen, *metrics_listen;
    bool reuse_port;
    const char *client_ca;               /* PEM text, or NULL. */
    const struct cidr *api_server_cidrs; /* Served even if they seem to be a tenant's. */
    size_t api_server_cidr_count;
    const char *identity, *service, *webhook_configuration;
    bool external_certificates;
    int64_t certificate_lifetime_ms;
};

/* Runs until SIGTERM or SIGINT, then drains. False if it could not start. */
bool daemon_run(const struct daemon_options *options, struct error *err);
