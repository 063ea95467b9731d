---@meta
-- What `require("bursar")` adds to busted's `assert`. The class is that of lua-language-server's addon for luassert.

---@class luassert
---@field admitted fun(verdict: bursar.Verdict)
---@field refused fun(verdict: bursar.Verdict, text?: string) with a message that has this text
---@field warned fun(verdict: bursar.Verdict, text?: string) admitted, with a warning that has this text
---@field waiting fun(verdict: bursar.Verdict, text?: string) admitted, and left in the queue for a cause with this text
