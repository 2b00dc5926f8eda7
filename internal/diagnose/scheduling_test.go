package diagnose

func pending(a app, message string) part {
	return a.in(unschedulable("0/2 nodes are available: " + message)).add
}

var (
	wantsSSD = pending(app{spec: `nodeSelector: {disk: ssd}`}, "2 node(s) didn't match")
	crowded  = pending(app{main: `resources: {requests: {cpu: 1}}`}, "2 Insufficient cpu")
)

var schedulingScenes = []scene{
	{name: "a node label", of: depWeb, given: given(wantsSSD), want: blocked(NoNodeMatches, certain), says: says("disk=ssd", "values of disk: hdd")},
	{name: "a misspelt affinity", of: depWeb, want: blocked(NoNodeMatches, certain), says: says("did you mean disk?"), given: given(pending(app{spec: `affinity: {nodeAffinity:
		{requiredDuringSchedulingIgnoredDuringExecution: {nodeSelectorTerms: [{matchExpressions: [{key: disc, operator: Exists}]}]}}}`}, ""))},
	{name: "a nodeName", of: depWeb, given: given(app{spec: `nodeName: attic`, state: unplaced}.add), want: blocked(NoNodeMatches, certain), says: says("attic")},
	{name: "a taint", of: depWeb, given: given(pending(app{}, "taint"), nodes(`spec: {taints: [{key: team, value: ml, effect: NoSchedule}]}`)),
		want: blocked(TaintNotTolerated, certain), says: says("team=ml:NoSchedule")},
	{name: "cordons", of: depWeb, given: given(pending(app{}, ""), nodes(`spec: {unschedulable: true}`)), want: blocked(NodesCordoned, certain), says: says("kubectl uncordon a")},
	{name: "larger than any node", of: depWeb, given: given(pending(app{main: `resources: {requests: {cpu: 500}}`}, "2 Insufficient cpu")),
		want: blocked(InsufficientResources, certain), says: says("500 of cpu", "has is 2")},
	{name: "the nodes are full", of: depWeb, given: given(crowded), want: blocked(InsufficientResources, inAMinute), says: says("cpu 1")},
	{name: "a host port", of: depWeb, want: blocked(HostPortTaken, certain), says: says("pod edge/proxy-0 holds 443/TCP"), given: given(
		pending(app{main: `ports: [{hostPort: 443}]`}, "didn't have free ports"), app{name: "proxy", namespace: "edge", main: `ports: [{hostPort: 443}]`}.add)},
	{name: "anti-affinity", of: depWeb, want: blocked(PlacementRuleUnmet, soon), says: says("anti-affinity to app=web by zone"), given: given(pending(app{spec: `affinity: {podAntiAffinity:
		{requiredDuringSchedulingIgnoredDuringExecution: [{topologyKey: zone, labelSelector: {matchLabels: {app: web}}}]}}`}, "didn't match pod anti-affinity rules"))},
	{name: "a spread constraint", of: depWeb, want: blocked(PlacementRuleUnmet, soon), says: says("by rack"),
		given: given(pending(app{spec: `topologySpreadConstraints: [{topologyKey: rack, whenUnsatisfiable: DoNotSchedule}]`}, "didn't match pod topology spread constraints"))},
	{name: "a reason of a plugin's", of: depWeb, given: given(pending(app{}, "the moon is full")), want: blocked(Unschedulable, soon), says: says("the moon is full")},
	{name: "a gate", of: depWeb, given: given(app{spec: `schedulingGates: [{name: example.test/later}]`, state: unplaced}.add), want: blocked(SchedulingGated, inAMinute)},
	{name: "another scheduler", of: depWeb, given: given(app{spec: `schedulerName: batch`, state: unplaced}.add), want: blocked(SchedulerAbsent, soon), says: says("batch")},
	{name: "no nodes", of: depWeb, given: given(pending(app{}, ""), noNodes), want: blocked(NoNodes, inAMinute)},
	{name: "a node is being added", of: depWeb, want: progressingUntil(290), says: says("waiting for node c"),
		given: given(wantsSSD, node("c", `metadata: {creationTimestamp: T+0, labels: {disk: ssd}}, status: {conditions: [{status: "False"}]}`))},
	{name: "a new node that would not fit either", of: depWeb, want: blocked(NoNodeMatches, certain),
		given: given(wantsSSD, node("c", `metadata: {creationTimestamp: T+0}, status: {conditions: [{status: "False"}]}`))},
	{name: "a scale-up", of: depWeb, given: given(crowded, event(podWeb, "Normal", "TriggeredScaleUp", "1->2")), want: progressingUntil(never)},
	{name: "a cloud's autoscaler has not spoken yet", of: depWeb, given: given(onACloud, wantsSSD), want: blocked(NoNodeMatches, veryLate)},
	{name: "a cloud's autoscaler will not help", of: depWeb, given: given(onACloud, wantsSSD, event(podWeb, "Normal", "NotTriggerScaleUp", "no group fits")),
		want: blocked(NoNodeMatches, certain), says: says("no group fits")},
}

const claimData = "PersistentVolumeClaim/data"

var usesClaim = pending(mounts(`persistentVolumeClaim: {claimName: data}`), "pod has unbound immediate PersistentVolumeClaims")

func claim(spec string) part {
	return object(claimData, `spec: {accessModes: [ReadWriteOnce], resources: {requests: {storage: 5Gi}}, `+spec+`}`)
}

var fastClass = both(claim(`storageClassName: fast`), object("StorageClass/fast", `provisioner: disks.example.test, volumeBindingMode: WaitForFirstConsumer`))

var volumeScenes = []scene{
	{name: "a missing claim", of: depWeb, given: given(usesClaim), want: blocked(ClaimMissing, certain)},
	{name: "a misspelt class", of: depWeb + " " + claimData, given: given(usesClaim, fastClass, claim(`storageClassName: fsat`)),
		want: blocked(StorageClassMissing, certain), says: says("did you mean fast?")},
	{name: "no default class", of: depWeb, given: given(usesClaim, claim("")), want: blocked(StorageClassMissing, certain), says: says("no default")},
	{name: "the volume is too small", of: depWeb, want: blocked(NoVolumeMatches, certain), says: says("only 1Gi"),
		given: given(usesClaim, claim(`storageClassName: manual`), object("PersistentVolume/disk", `spec: {storageClassName: manual, capacity: {storage: 1Gi}}`))},
	{name: "a class that is only a name on a volume that fits", of: depWeb, want: progressingUntil(never), given: given(usesClaim, claim(`storageClassName: manual`),
		object("PersistentVolume/disk", `spec: {storageClassName: manual, capacity: {storage: 5Gi}, accessModes: [ReadWriteOnce]}`))},
	{name: "a claim that waits for its first pod", of: claimData, given: given(fastClass), want: fine},
	{name: "the provisioner refuses", of: depWeb, given: given(usesClaim, fastClass, warning(claimData, "ProvisioningFailed", "out of disks")),
		want: blocked(ProvisioningFails, soon), says: says("out of disks")},
	{name: "the provisioner is absent", of: depWeb, given: given(usesClaim, fastClass, event(claimData, "Normal", "ExternalProvisioning", "")),
		want: blocked(ProvisioningFails, inAMinute), says: says("disks.example.test")},
	{name: "a host path is absent", of: depWeb, given: given(app{state: creating}.add, warning(podWeb, "FailedMount", "hostPath type check failed: /srv is not a directory")),
		want: blocked(VolumeUnavailable, certain), says: says("/srv")},
	{name: "a busy node's mount fails for a while", of: depWeb, given: given(app{state: creating}.add, warning(podWeb, "FailedMount", "failed to sync configmap cache")), want: progressingUntil(300)},
	{name: "a volume is on another node", of: depWeb, want: blocked(VolumeUnavailable, soon),
		given: given(pending(mounts(`persistentVolumeClaim: {claimName: data}`), "had volume node affinity conflict"), object(claimData, `status: {phase: Bound}`))},
}
