return { limits = 1 }
