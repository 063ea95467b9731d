-- One trace, played against the API server and by `bursar replay`.
local api = require("support.api")
local cluster = require("support.cluster")
local eventually = require("support.eventually")
local json = require("support.json")
local objects = require("support.objects")
local queue = require("support.queue")
local replicas = require("support.replicas")
local shell = require("support.shell")

local function replay(text, ...)
  return json.decode(shell.must(shell.bursar("replay", "--trace", shell.scratch(text), "-o", "json", ...)))
end

-- The lines that a replica has logged for the jobs of these namespaces.
local function logged(replica, namespaces)
  local lines, jobs = {}, {}
  for line in replicas.log(replica):gmatch("[^\n]+") do
    local job = line:find('"msg":"job ended"', 1, true) and json.decode(line)
    if job and namespaces[job.tenant] then
      table.insert(lines, line)
      table.insert(jobs, job)
    end
  end
  return jobs, table.concat(lines, "\n")
end

describe("bursar replay", function()
  local vision, speech

  before_each(function()
    cluster.class("h100")
    cluster.node("n1", 16)
    local lab = cluster.budget(objects.unique("lab"), { h100 = 6 }, { whenFull = "Wait", preemptible = true })
    vision = cluster.tenant("vision", {}, { parent = lab.metadata.name, guaranteed = { h100 = 4 } })
    speech = cluster.tenant("speech", {}, { parent = lab.metadata.name, guaranteed = { h100 = 2 } })
  end)
  after_each(cluster.reset)

  it("predicts the order in which the operator starts a trace's jobs", function()
    -- The minute of its submission, its tenant, GPUs and minutes.
    local jobs = {
      { 0, vision, 4, 20 },
      { 1, speech, 2, 30 },
      { 2, speech, 3, 11 },
      { 3, speech, 1, 12 },
      { 4, vision, 4, 14 },
      { 5, vision, 1, 25 },
      { 6, speech, 2, 17 },
      { 7, vision, 2, 8 },
    }
    local lines = { "submit,tenant,gpus,seconds,preemptible" }
    for i, job in ipairs(jobs) do
      lines[i + 1] = ("%d,%s,%d,%d,true"):format(job[1] * 60, job[2], job[3], job[4] * 60)
    end
    local predicted, moments = {}, {}
    for i, job in ipairs(replay(table.concat(lines, "\n"), "--jobs").items) do
      assert.same({ "Finished", 0 }, { job.outcome, job.evictions })
      local hour, minute = job.start:match("T(%d+):(%d+)")
      predicted[i] = hour * 60 + minute
      assert.is_nil(moments[predicted[i] + jobs[i][4]], "no two events may share a minute")
      moments[jobs[i][1]], moments[predicted[i] + jobs[i][4]] = { submit = i }, { finish = i }
    end
    assert.is_true(predicted[5] < predicted[3], "a later job is to pass an earlier one")

    local pods, finished = {}, {}
    for minute = 0, 200 do
      local moment = moments[minute]
      if moment and moment.submit then
        local job = jobs[moment.submit]
        pods[moment.submit] = cluster.pod(job[2], job[3], { name = "job-" .. moment.submit })
      elseif moment then
        api.set_status(pods[moment.finish], { phase = "Succeeded" })
        finished[moment.finish] = true
      end
      for _, team in ipairs(moment and { vision, speech } or {}) do
        local running = {}
        for i, job in ipairs(jobs) do
          running[#running + 1] = job[2] == team and predicted[i] <= minute and not finished[i] and "job-" .. i or nil
        end
        queue.await_released(team, running)
      end
    end
    assert.equal(#jobs, #finished)
  end)

  it("reads any replica's log, which has a gang as one job and marks an evicted one", function()
    local function run(namespace, pods)
      queue.await_released(namespace, #pods)
      for _, pod in ipairs(pods) do
        api.bind(pod, "n1")
        api.set_status(pod, { phase = "Running" })
      end
      return pods
    end
    local borrower = run(speech, { cluster.pod(speech, 4, { name = "borrower" }) })[1]
    local gang = { api.add(queue.member(vision, 2, "tune", 2)), api.add(queue.member(vision, 2, "tune", 2)) }
    eventually(function()
      assert.is_string(api.get(borrower).metadata.deletionTimestamp)
    end)
    api.delete(borrower, 0)
    for _, pod in ipairs(run(vision, gang)) do
      api.set_status(pod, { phase = "Succeeded" })
    end

    local logs = {}
    for _, replica in ipairs(replicas.ALL) do
      eventually(function()
        local jobs, text = logged(replica, { [vision] = true, [speech] = true })
        for i, job in ipairs(jobs) do
          jobs[i] = table.concat({ job.name, job.gpus, job.pods, job.class, job.evicted }, " ")
        end
        assert.same({ "borrower 4 1 h100 true", "tune 4 2 h100" }, jobs)
        logs[replica] = text
      end)
    end
    local result = replay(table.concat(logs, "\n"))
    assert.same({ 1, 1, vision }, { result.totals.jobs, result.totals.finished, result.items[1].tenant })
  end)
end)
