# Adds to a node or a pod what the API server and the kubelet would. <n> and its like are filled in later.
def stamp: "2027-03-01T08:00:00Z";
def status_of(state):
  {name, image, imageID: "\(.image)@sha256:\("3f" * 32)", containerID: "containerd://\("9c" * 32)", lastState: {},
   ready: true, restartCount: 0, started: true, state: state};
def defaulted:
  . + {imagePullPolicy: "IfNotPresent", terminationMessagePath: "/dev/termination-log", terminationMessagePolicy: "File"};

if .kind == "Node" then
  .metadata.name = "node-<n>"
else
  .metadata += {namespace: "team-<team>", uid: "5d0c1c0e-7a0b-4c57-9d0e-<n>", resourceVersion: "<n>", creationTimestamp: stamp}
  | .spec += {nodeName: "node-<node>", dnsPolicy: "ClusterFirst", priority: 0, serviceAccountName: "default"}
  | (.spec.containers[], .spec.initContainers[]) |= defaulted
  | .status = {
      phase: "Running", hostIP: "10.0.0.1", podIP: "10.1.0.1", qosClass: "Burstable", startTime: stamp,
      conditions: [("PodReadyToStartContainers", "Initialized", "Ready", "ContainersReady", "PodScheduled")
                   | {type: ., status: "True", lastProbeTime: null, lastTransitionTime: stamp}],
      initContainerStatuses: [.spec.initContainers[] | status_of({terminated: {exitCode: 0, finishedAt: stamp}})],
      containerStatuses: [.spec.containers[] | status_of({running: {startedAt: stamp}})]}
end
