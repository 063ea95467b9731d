std = "lua54"
max_line_length = 120
exclude_files = { "build" }

files["policies"] = { read_globals = { "settings", "json" } }
files["**/*_spec.lua"] = { std = "+busted" }
files["tests"] = { std = "+busted" }
files["tests/compat/**/policy"] = { read_globals = { "settings", "json" } }
