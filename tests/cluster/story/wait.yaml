spec: {whenFull: Wait}
