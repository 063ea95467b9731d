lostGrace: 3s
claims:
  # Most specs play virt-controller with no KubeVirt object.
  launcherCreators: ["system:serviceaccount:kubevirt:kubevirt-controller"]
  attachGrace: 5s
  listGrace: 10s
  refusalGrace: 3s
  starveAfter: 4s
timeZone: Asia/Kolkata
policy:
  settings: {helpdesk: "room $12"}
cozystack:
  enabled: true
