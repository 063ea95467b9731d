# Checks that includes point one way. A file includes only from its own folder and from the layers below its own, so
# no two folders can form a cycle. A folder's private.h has its state, and no other folder includes it.

BEGIN {
    # The layers from the bottom up, without "core/". A layer is one of:
    #   name       that folder alone; each of its subfolders needs a layer too
    #   name/*     the subfolders of name that are not listed; they may not include each other
    #   a,b        several of these side by side; they may not include each other
    count = split("base model model/pools budget,ledger queue codec lua cluster policy,metering,dra explain " \
                  "admission,controllers engine sync,lua/busted net webhook daemon cli/shared cli/* cli", layers, " ")
    for (i = 1; i <= count; i++)
        for (j = split(layers[i], names, ","); j > 0; j--)
            height[names[j]] = i
}

function parent_of(path) {
    return sub(/\/[^\/]*$/, "", path) ? path : ""
}

# The folder of a file as the list has it, or "" if it is in no layer.
function folder_of(path,    folder) {
    sub(/^core\//, "", path)
    folder = parent_of(path)
    if (folder in height)
        return folder
    if ((parent_of(folder) "/*") in height) {
        height[folder] = height[parent_of(folder) "/*"]
        return folder
    }
    return ""
}

function complain(text) {
    print FILENAME ":" FNR ": " text
    failed = 1
}

FNR == 1 {
    own = folder_of(FILENAME)
    if (own == "")
        complain("its folder is in no layer; add it to tests/lint/includes.awk")
}

/^[ \t]*#[ \t]*include[ \t]*"/ && own != "" {
    split($0, parts, "\"")
    used = folder_of(parts[2])
    if (used == "" || parts[2] ~ /\.\./)
        complain("name " parts[2] " by its layer, as in \"base/buf.h\"")
    else if (used != own && (height[used] >= height[own] || used == "lua/busted")) # That one is not in the program.
        complain(own " must not include " parts[2])
    else if (used != own && parts[2] ~ /\/private\.h$/)
        complain(parts[2] " is for its own folder alone")
}

END { exit failed }
