/* access.h: the SubjectAccessReview that asks what an authenticated user may do. */
#pragma once

#include "base/json.h"

#define ACCESS_API "authorization.k8s.io/v1"
#define ACCESS_RESOURCE "subjectaccessreviews"

/* `user` is the UserInfo of a TokenReview or an AdmissionReview. */
void access_put_for_path(struct buf *out, const cJSON *user, const char *verb, const char *path);

/* In every namespace. The group is that of `api_version`. */
void access_put_cluster_wide(struct buf *out, const cJSON *user, const char *verb, const char *api_version,
                             const char *resource);
