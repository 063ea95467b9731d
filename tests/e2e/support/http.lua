-- HTTP, mostly through curl. A request is { url, method, body, headers, options }, where options are curl's.
-- A response is { code, ok, text, body, message, headers, warnings }; its code is 0 if there was no answer.
local connection = require("support.connection")
local json = require("support.json")
local shell = require("support.shell")

local http = {}

-- One curl runs at most 300 transfers at once.
local TRANSFERS_PER_CURL = 200

-- The request in the syntax of curl's --config.
function http.config(request)
  local lines = {}
  local function add(option, value)
    lines[#lines + 1] = ('%s = "%s"\n'):format(option, (tostring(value):gsub('[\\"]', "\\%0")))
  end
  add("url", request.url)
  add("request", request.method or "GET")
  add("noproxy", "*")
  add("max-time", 60)
  for name, value in pairs(request.headers or {}) do
    add("header", name .. ": " .. value)
  end
  for option, value in pairs(request.options or {}) do
    add(option, value)
  end
  if request.body then
    local text = type(request.body) == "table" and json.encode(request.body) or request.body
    add("data-binary", "@" .. shell.scratch(text))
  end
  return table.concat(lines)
end

local function take(path)
  local text = shell.read(path) or ""
  os.remove(path)
  return text
end

local function parse_response(head, text, complaints)
  local response = { code = 0, text = text, headers = {}, warnings = {} }
  for line in head:gmatch("[^\r\n]+") do
    local code = tonumber(line:match("^HTTP/%S+ (%d+)"))
    local name, value = line:match("^([%w-]+): (.*)")
    if code and code >= 200 then
      response.code = code
    elseif name and name:lower() == "warning" then
      table.insert(response.warnings, (value:match('^299 %- "(.*)"$'):gsub("\\(.)", "%1")))
    elseif name then
      response.headers[name:lower()] = value
    end
  end
  response.ok = response.code >= 200 and response.code < 300
  response.body = json.decode(response.text)
  response.message = response.code == 0 and complaints or response.body and response.body.message or response.text
  return response
end

-- Sends the requests, `width` at a time (default: all). The function that it returns waits for the responses.
function http.start(requests, width)
  local paths, waits = {}, {}
  local per_curl = width and #requests or TRANSFERS_PER_CURL
  local configs = {}
  for i, request in ipairs(requests) do
    local curl = math.ceil(i / per_curl)
    paths[i], configs[curl] = shell.scratch(), configs[curl] or {}
    local outputs = ('output = "%s.body"\ndump-header = "%s.head"\n'):format(paths[i], paths[i])
    table.insert(configs[curl], http.config(request) .. outputs)
  end
  for i, config in ipairs(configs) do
    local file = shell.scratch(table.concat(config, "next\n"))
    waits[i] =
      shell.start({ "curl", "-q", "--no-progress-meter", "-Z", "--parallel-max", width or per_curl, "-K", file })
  end
  return function()
    local complaints, responses = "", {}
    for _, wait in ipairs(waits) do
      complaints = complaints .. wait()
    end
    for i, path in ipairs(paths) do
      responses[i] = parse_response(take(path .. ".head"), take(path .. ".body"), complaints:sub(1, 300))
    end
    return responses
  end
end

local function needs_curl(request)
  for option in pairs(request.options or {}) do
    if option ~= "cacert" then
      return true
    end
  end
  return request.body ~= nil
end

function http.send(request)
  if needs_curl(request) then
    return http.start({ request })()[1]
  end
  local ok, head, text = pcall(connection.exchange, request)
  return ok and parse_response(head, text) or parse_response("", "", head)
end

-- How many responses have each code.
function http.tally(responses)
  local counts = {}
  for _, response in ipairs(responses) do
    counts[response.code] = (counts[response.code] or 0) + 1
  end
  return counts
end

return http
