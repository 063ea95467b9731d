return { science = "research" }
