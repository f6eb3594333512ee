image:
  # Build deploy/container/Containerfile, push it, and name it here.
  repository: ""
  tag: "" # the chart's appVersion
  pullPolicy: IfNotPresent
  pullSecrets: []

# The number of hosts while autoscaling is off.
replicas: 3

# Each host's sessions, how many desktops it keeps ready, and what they need.
maxSessions: 20
pool: 0
resources:
  requests: { cpu: "4", memory: 12Gi }
  limits: { memory: 12Gi }

# Where people reach the fleet; the base of viewer links. By default the Service's name.
publicUrl: ""
# Sites that may frame the viewer and call the API.
allowOrigins: []
# More for `mayfly serve`, such as --proxy, --base or --identity, and the files that they name.
extraArgs: []
extraEnv: []
extraVolumes: []
extraVolumeMounts: []

# How long a terminating host serves its sessions before it ends them. A session's default ttl_s.
drainSeconds: 3600

# A Secret with `fleet-secret`, `owner-token` and `metrics-token`. By default one is made and kept.
existingSecret: ""

tls:
  # A Secret with `tls.crt`, `tls.key` and `ca.crt`. By default one is made and kept.
  # The certificate must name the headless Service: RELEASE-peers.NAMESPACE.svc.cluster.local.
  existingSecret: ""
  # More names for the certificate that is made. publicUrl's is added by itself.
  extraNames: []

clusterDomain: cluster.local
# For a cluster whose pods have IPv6 addresses first.
ipv6: false

service:
  type: ClusterIP
  port: 443
  annotations: {}

sandbox:
  # A RuntimeClass, such as Kata's, that puts a virtual machine around each host.
  runtimeClassName: ""
  # The resource under which a device plugin, by default generic-device-plugin, offers /dev/fuse.
  # "" if the runtime supplies it.
  fuseResource: squat.ai/fuse
  # deploy/container/seccomp.json, by its path under each node's /var/lib/kubelet/seccomp.
  seccompProfile: mayfly.json
  # The pod's own user namespace, without which Kubernetes will not unmask /proc. Turn it off only
  # if the runtime unmasks /proc itself.
  userNamespace: true

# Sessions' encrypted disks, receipts, kept records and launchers. Without a claim they go with
# the pod.
storage:
  persistent: true
  size: 100Gi
  className: ""

autoscaling:
  enabled: true
  minReplicas: 3
  maxReplicas: 20
  cpuPercent: 70
  memoryPercent: 60
  # Also scale on mayfly_sessions, as a share of maxSessions. It needs a custom metrics adapter.
  sessionsPercent: 0

disruptionBudget:
  maxUnavailable: 1

networkPolicy:
  enabled: true
  # Who may call the API and scrape it, as NetworkPolicy peers. The hosts always reach each other.
  from:
    - podSelector: {}
  dns:
    - namespaceSelector:
        matchLabels: { kubernetes.io/metadata.name: kube-system }
  # Where sessions may go at most. Each session's own rules narrow that.
  egress:
    - to:
        - ipBlock:
            cidr: 0.0.0.0/0
            except: [10.0.0.0/8, 100.64.0.0/10, 169.254.0.0/16, 172.16.0.0/12, 192.168.0.0/16]
        - ipBlock:
            cidr: 2000::/3

# For the Prometheus Operator.
podMonitor:
  enabled: false
  labels: {}

podAnnotations: {}
nodeSelector: {}
tolerations: []
affinity: {}
