-- The archive that `make image` builds, and what a kubelet would do to run it.
local api = require("support.api")
local json = require("support.json")
local shell = require("support.shell")

local image = { ARCHIVE = assert(os.getenv("E2E_IMAGE"), "run the image's specs with make test-e2e") }

local CONTAINER = "tests/e2e/image/container"
local NAMESPACE = "bursar-system"
-- Not in the scratch folder, whose file system may forbid programs.
local FOLDER = shell.sandbox .. "/unpacked"
image.ROOT, image.LOG = FOLDER .. "/bundle/rootfs", shell.sandbox .. "/pod.log"

-- skopeo's view of the archive, through one of its transports.
function image.inspect(transport, ...)
  local words = { "skopeo", "inspect", ... }
  table.insert(words, transport .. ":" .. image.ARCHIVE)
  return json.decode(shell.run(words))
end

function image.remove()
  shell.run({ "rm", "-rf", FOLDER })
end

-- Sets image.config, and image.LAYER, the path of the compressed layer.
function image.unpack()
  local layout = FOLDER .. "/layout"
  image.remove()
  shell.run({ "mkdir", FOLDER })
  shell.run({ "skopeo", "copy", "oci-archive:" .. image.ARCHIVE, "oci:" .. layout .. ":image" })
  shell.run({ "umoci", "unpack", "--rootless", "--image", layout .. ":image", FOLDER .. "/bundle" })
  image.config = image.inspect("oci-archive", "--config").config
  image.LAYER = layout .. "/blobs/" .. image.inspect("oci-archive", "--raw").layers[1].digest:gsub(":", "/")
end

-- As in the kubelet's volumes, each file is a link into ..data.
local function mount(path, files)
  local folder = image.ROOT .. path
  shell.run({ "install", "-d", "-m", "755", folder, folder .. "/..data" })
  for name, text in pairs(files) do
    shell.run({ "install", "-m", "644", shell.scratch(text), folder .. "/..data/" .. name })
    shell.run({ "ln", "-sf", "..data/" .. name, folder .. "/" .. name })
  end
end

local function config_map(name)
  return api.get(api.object("ConfigMap", NAMESPACE, name)).data
end

-- Gives the root file system the pod's service account and the volumes of its container.
function image.mount_volumes(pod)
  local token = shell.must(shell.kubectl("create", "token", pod.serviceAccountName, "--namespace", NAMESPACE))
  mount("/var/run/secrets/kubernetes.io/serviceaccount", {
    token = token:match("%S+"),
    ["ca.crt"] = config_map("kube-root-ca.crt")["ca.crt"],
    namespace = NAMESPACE,
  })
  local volumes = {}
  for _, volume in ipairs(pod.volumes or {}) do
    volumes[volume.name] = config_map(volume.configMap.name)
  end
  for _, wanted in ipairs(pod.containers[1].volumeMounts or {}) do
    mount(wanted.mountPath, volumes[wanted.name])
  end
end

local function command(words, arguments)
  local host, port = shell.sandbox_file("server"):match("//(.*):(%d+)")
  for _, part in ipairs({
    { image.ROOT, image.config.User, "KUBERNETES_SERVICE_HOST=" .. host, "KUBERNETES_SERVICE_PORT=" .. port },
    image.config.Env,
    image.config.Entrypoint,
    arguments,
  }) do
    table.move(part, 1, #part, #words + 1, words)
  end
  return words
end

-- Runs the entry point to its end, and returns the output and the exit status.
function image.run(arguments)
  return shell.try(command({ CONTAINER }, arguments))
end

-- Starts the entry point, with its output in image.LOG. Returns a function that stops it and gives the exit status.
function image.start(arguments, grace_seconds)
  local line = shell.command(command({ CONTAINER, "--grace", grace_seconds }, arguments))
  local pipe = assert(io.popen(("exec %s >%s 2>&1"):format(line, shell.command({ image.LOG })), "w"))
  local status
  return function()
    status = status or select(3, pipe:close())
    return status
  end
end

return image
