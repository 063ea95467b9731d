# Checks that includes point one way: a file includes only from its own layer and the layers below.

function layer_of(path) {
    sub(/^core\//, "", path)
    if (path ~ /^lua\/busted\//)
        return "lua/busted"
    sub(/\/.*/, "", path)
    return path
}

function complain(text) {
    print FILENAME ":" FNR ": " text
    failed = 1
}

BEGIN {
    count = split("base model ledger codec lua engine sync net webhook daemon cli", layers, " ")
    for (i = 1; i <= count; i++)
        height[layers[i]] = i
    # The busted module stands on the engine, beside sync, and nothing stands on it.
    height["lua/busted"] = height["engine"] + 0.5
}

FNR == 1 {
    own = layer_of(FILENAME)
    if (!(own in height))
        complain("is in no known layer; add " own " to tests/lint/includes.awk")
}

/^[ \t]*#[ \t]*include[ \t]*"/ && own in height {
    split($0, parts, "\"")
    used = layer_of(parts[2])
    if (!(used in height) || parts[2] ~ /\.\./)
        complain("name " parts[2] " by its layer, as in \"base/buf.h\"")
    else if (height[used] > height[own] || (used == "lua/busted" && own != used))
        complain(own " must not include " parts[2])
}

END { exit failed }
