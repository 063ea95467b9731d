-- Tokens of the chart's ServiceAccount that can be revoked, as a pod's are: each is bound to an object.
local api = require("support.api")
local eventually = require("support.eventually")
local http = require("support.http")
local objects = require("support.objects")
local shell = require("support.shell")

local tokens = { FILE = shell.scratch() }

-- Puts a new token into the file in one step, as the kubelet does, and returns it.
function tokens.rotate()
  local anchor = api.add(api.object("Secret", "bursar-system", objects.unique("token")))
  local bound = { "--bound-object-kind=Secret", "--bound-object-name=" .. anchor.metadata.name }
  local text = shell.must(shell.kubectl("-n", "bursar-system", "create", "token", "bursar", table.unpack(bound)))
  assert(os.rename(shell.scratch(text), tokens.FILE))
  tokens.current = { anchor = anchor, text = text:match("%S+") }
  return tokens.current
end

-- Returns once the API server, which remembers a good token for 10 s, refuses it.
function tokens.revoke(token)
  local request = api.creation(api.object("GPUBudget"))
  request.method, request.body, request.headers.Authorization = "GET", nil, "Bearer " .. token.text
  assert(http.send(request).code == 200, "the token did not work to begin with")
  api.delete(token.anchor)
  eventually(function()
    assert(http.send(request).code == 401, "the token still works")
  end)
end

return tokens
