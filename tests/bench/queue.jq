# The tables of tests/bench/queue, from the lines of queue.jsonl.
include "tables";

def ratio($over; $under): if $over and $under then $over / $under else null end;

def verdict($figure; $most): if $figure == null then "-" elif $figure <= $most then "met" else "MISSED" end;

def turns($arm; $scene): map(select(.arm == $arm and .scene == $scene));

def milliseconds($arm; $scene):
  [turns($arm; $scene)[] | .latencies_us[if $scene == "burst" then 0 else 1 end:][] / 1000] | median;

def writes($arm; $scene): [turns($arm; $scene)[] | select(.writes) | ((.writes | add) - .own_writes) / .pods][0];

def cpu_seconds($arm): [turns($arm; "burst")[].cpu_us / 1e6] | median;

def idle_mib($arm): [.[] | select(.arm == $arm) | .idle_kib // empty | . / 1024][0];

def scene($title; $scene; $reach; $goal):
  [milliseconds("floor", "bursar", "kueue"; $scene)] as [$floor, $bursar, $kueue] | ratio($bursar; $floor) as $ratio
  | [$title, ($floor, $bursar, $kueue, ratio($kueue; $floor), $ratio | hundredths), $reach, verdict($ratio; $reach), $goal, verdict($ratio; $goal)];

def writes_row($title; $scene):
  [$title, (writes("floor", "bursar", "kueue"; $scene) | hundredths), 3, verdict(writes("bursar"; $scene); 3)];

def share_of_kueue($title; $bursar; $kueue; $parts):
  [$title, "-", ($bursar, $kueue | hundredths), "1/\($parts) of Kueue's", verdict(ratio($bursar; $kueue); 1 / $parts)];

([["median, ms", "floor", "bursar", "Kueue", "Kueue/floor", "bursar/floor", "target", "", "goal", ""],
  scene("a pod that fits is created"; "fits"; 2; 1.3),
  scene("a running pod is deleted"; "deleted"; 2; 1.3),
  scene("a running pod succeeds"; "succeeded"; 2; 1.3),
  scene("a gang of 8 is created"; "gang"; 2; 1.3),
  scene("a borrower is replaced"; "reclaim"; 2.5; 1.5),
  scene("a limit releases 1,000 pods"; "burst"; 1.5; 1.1)] | table),
"",
([["cost", "floor", "bursar", "Kueue", "target", ""],
  writes_row("writes for a pod that fits"; "fits"),
  writes_row("writes for a pod of the 1,000"; "burst"),
  share_of_kueue("CPU to release the 1,000, s"; cpu_seconds("bursar"); cpu_seconds("kueue"); 10),
  share_of_kueue("resident when idle, MiB"; idle_mib("bursar"); idle_mib("kueue"); 4)] | table)
