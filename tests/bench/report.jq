# The tables of `latency`, from its runs: {replicas, round, arm, verdict, clients, requests, latencies_us, cpu_us, own_cpu_us}.
include "tables";

def of($arm): map(select(.arm == $arm));
def micros($arm): of($arm) | map(.latencies_us[]) | median;
def per_request(field): (map(field) | add) / (map(.requests) | add) | round;

def millis($arm): micros($arm) | (if . then . / 1000 else . end) | hundredths;

def goal:
  if .[0].verdict == "refused" then {of: "floor", most: 1.15}
  elif .[0].clients == 1 then {of: "quota, added", most: 1.25}
  else {of: "floor", most: 1.3}
  end;

# On a noisy machine ResourceQuota can seem to add nothing, and then there is no ratio.
def ratio:
  if goal.of == "floor" then micros("bursar") / micros("floor")
  elif micros("quota") > micros("none") then (micros("bursar") - micros("none")) / (micros("quota") - micros("none"))
  else null
  end;

def case: .[0] | [.replicas, .verdict, .clients];

group_by(.replicas, .verdict, .clients) as $cases
| "", "Median latency in ms",
  ([["replicas", "verdict", "clients", "none", "quota", "floor", "bursar", "against", "ratio", "by round", "goal", "result"]]
   + ($cases | map(
       (group_by(.round) | map(ratio | values)) as $ratios
       | case + [millis("none", "quota", "floor", "bursar"), goal.of, (ratio | hundredths),
                 "\($ratios | min | hundredths) to \($ratios | max | hundredths)", (goal.most | hundredths),
                 if ratio == null then "unknown" elif ratio <= goal.most then "met" else "MISSED" end]))
   | table),
  "", "CPU a request in microseconds",
  ([["replicas", "verdict", "clients", "bursar reviewing", "bursar watching", "load generator"]]
   + ($cases | map(case + [(of("bursar"), of("floor") | per_request(.cpu_us)), per_request(.own_cpu_us)]))
   | table)
