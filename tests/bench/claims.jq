# The tables of `claims`, from its runs, {nodes, event, cpu_ns, latencies_us}, and its counts, {quiet, tasks, leases, others}.
include "tables";

def result(met): if met then "met" else "MISSED" end;
def names: {edit_labels: "a node's label edit", add_pods: "a bound pod's arrival", order: "an order"};

map(select(.event)) as $runs
| ($runs | map(.nodes) | unique) as $sizes
| "", "From an order's answer to Bound, in ms",
  ([["nodes", "orders", "median", "99th percentile", "goal", "result"]]
   + ($runs | map(select(.event == "order")) | group_by(.nodes) | map(
       (map(.latencies_us[] / 1000) | sort) as $ms
       | [.[0].nodes, ($ms | length), ($ms | median, .[(length * 0.99 | ceil) - 1] | hundredths), 100,
          result(($ms | median) <= 100)]))
   | table),
  "", "The leader's CPU an event in microseconds",
  ([["event", "\($sizes[]) nodes", "ratio", "goal", "result"]]
   + (names | to_entries | map(
       .key as $event
       | ($runs | map(select(.event == $event)) | group_by(.nodes) | map(map(.cpu_ns / 1000) | median)) as $cpu
       | ($cpu[1] / $cpu[0]) as $ratio
       | [.value, ($cpu[] | round), ($ratio, 2 | hundredths), result($ratio <= 2)]))
   | table),
  "", "Work at rest; the goal is none but the writes of Leases",
  ([["during", "binder tasks", "writes of Leases", "other writes", "result"]]
   + map(select(.quiet) | [.quiet, .tasks, .leases, .others, result(.tasks == 0 and .others == 0)])
   | table)
