lostGrace: 3s
timeZone: Asia/Kolkata
policy:
  settings: {helpdesk: "room $12"}
cozystack:
  enabled: true
