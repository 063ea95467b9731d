apiVersion: v2
name: bursar
description: GPU budgets for a tree of tenants, enforced at admission, with policy in Lua
type: application
version: 0.1.0
appVersion: 0.1.0
# The webhooks' matchConditions are generally available from 1.30.
kubeVersion: ">=1.30.0-0"
keywords: [gpu, quota, budget, admission, lua]
