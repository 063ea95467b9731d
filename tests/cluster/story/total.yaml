spec: {limits: {total: 16}}
