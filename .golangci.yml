version: "2"
run:
  build-tags: [e2e, vm, bench, upstream, soak, crash]
linters:
  default: standard
  enable:
    - bodyclose
    - copyloopvar
    - depguard
    - errorlint
    - exhaustruct
    - gocritic
    - misspell
    - modernize
    - nilerr
    - nolintlint
    - unconvert
    - usestdlibvars
  settings:
    # Each subject directory imports only subjects that come before it here.
    depguard:
      rules:
        base: &subject
          list-mode: lax
          deny: [{pkg: github.com/wetdock/wetdock/internal/, desc: "the subject's doc.go says what it may import"}]
          files: ["**/internal/base/**", "!$test"]
          allow: [&base github.com/wetdock/wetdock/internal/base]
        kube:
          <<: *subject
          files: ["**/internal/kube/**", "!$test"]
          allow: [&kube github.com/wetdock/wetdock/internal/kube, *base]
        wire:
          <<: *subject
          files: ["**/internal/wire/**", "!$test"]
          allow: [&wire github.com/wetdock/wetdock/internal/wire, *base]
        linux:
          <<: *subject
          files: ["**/internal/linux/**", "!$test"]
          allow: [&linux github.com/wetdock/wetdock/internal/linux, *wire, *base]
        network:
          <<: *subject
          files: ["**/internal/network/**", "!$test"]
          allow: [&network github.com/wetdock/wetdock/internal/network, *linux, *wire, *kube, *base]
        installation:
          <<: *subject
          files: ["**/internal/installation/**", "!$test"]
          allow: [&installation github.com/wetdock/wetdock/internal/installation, *wire, *base]
        artifacts:
          <<: *subject
          files: ["**/internal/artifacts/**", "!$test"]
          allow: [&artifacts github.com/wetdock/wetdock/internal/artifacts, *installation, *wire, *base]
        diagnose:
          <<: *subject
          files: ["**/internal/diagnose/**", "!$test"]
          allow: [&diagnose github.com/wetdock/wetdock/internal/diagnose, *kube, *base]
        plane:
          <<: *subject
          files: ["**/internal/plane/**", "!$test"]
          allow: [&plane github.com/wetdock/wetdock/internal/plane, *diagnose, *artifacts, *installation, *network, *linux, *wire, *kube, *base]
        upgrade:
          <<: *subject
          files: ["**/internal/upgrade/**", "!$test"]
          allow: [&upgrade github.com/wetdock/wetdock/internal/upgrade, *diagnose, *wire, *kube, *base]
        management:
          <<: *subject
          files: ["**/internal/management/**", "!$test"]
          allow: [&management github.com/wetdock/wetdock/internal/management, *plane, *network, *linux, *wire, *kube, *base]
        clusterclient:
          <<: *subject
          files: ["**/internal/clusterclient/**", "!$test"]
          allow: [&clusterclient github.com/wetdock/wetdock/internal/clusterclient, *plane, *linux, *wire, *kube, *base]
        auth:
          <<: *subject
          files: ["**/internal/auth/**", "!$test"]
          allow: [&auth github.com/wetdock/wetdock/internal/auth, *management, *upgrade, *plane, *installation, *linux, *wire, *kube, *base]
        backup:
          <<: *subject
          files: ["**/internal/backup/**", "!$test"]
          allow: [&backup github.com/wetdock/wetdock/internal/backup, *auth, *management, *plane, *artifacts, *installation, *linux, *wire, *kube, *base]
        loadbalancer:
          <<: *subject
          files: ["**/internal/loadbalancer/**", "!$test"]
          allow: [&loadbalancer github.com/wetdock/wetdock/internal/loadbalancer, *clusterclient, *management, *installation, *network, *linux, *wire, *kube, *base]
        volume:
          <<: *subject
          files: ["**/internal/volume/**", "!$test"]
          allow: [&volume github.com/wetdock/wetdock/internal/volume, *clusterclient, *management, *plane, *linux, *wire, *kube, *base]
        agent:
          <<: *subject
          files: ["**/internal/agent/**", "!$test"]
          allow: [&agent github.com/wetdock/wetdock/internal/agent, *volume, *artifacts, *network, *linux, *wire, *kube, *base]
        machine:
          <<: *subject
          files: ["**/internal/machine/**", "!$test"]
          allow: [&machine github.com/wetdock/wetdock/internal/machine, *agent, *volume, *loadbalancer, *clusterclient, *management, *upgrade, *plane, *artifacts, *network, *linux, *wire, *kube, *base]
        cluster:
          <<: *subject
          files: ["**/internal/cluster/**", "!$test"]
          allow: [&cluster github.com/wetdock/wetdock/internal/cluster, *machine, *volume, *backup, *auth, *clusterclient, *management, *upgrade, *plane, *diagnose, *artifacts, *installation, *network, *linux, *wire, *kube, *base]
        service:
          <<: *subject
          files: ["**/internal/service/**", "!$test"]
          allow: [&service github.com/wetdock/wetdock/internal/service, *cluster, *machine, *agent, *volume, *loadbalancer, *backup, *auth, *clusterclient, *management, *upgrade, *plane, *diagnose, *artifacts, *installation, *network, *linux, *wire, *kube, *base]
        cli:
          <<: *subject
          files: ["**/internal/cli/**", "!$test"]
          allow: [&cli github.com/wetdock/wetdock/internal/cli, *service, *cluster, *agent, *volume, *loadbalancer, *backup, *upgrade, *plane, *diagnose, *artifacts, *installation, *network, *linux, *wire, *kube, *base]
    # The wiring must name every dependency of a component, so that none is left nil by mistake.
    exhaustruct:
      include:
        - '.*/internal/(service|cluster|machine|loadbalancer|backup)(/endpoint(/.*)?|/gc|/pool|/controlplane|/etcdquota|/operation|/validation)?\.Config$'
        - '.*/internal/service/(console\.Console|console/history\.Recorder|metrics\.Source)$'
        - '.*/internal/service\.Platform$'
    misspell:
      ignore-rules: [signins]
  exclusions:
    generated: lax
    presets: [std-error-handling]
    rules:
      - {path: _test\.go, linters: [exhaustruct]}
formatters:
  enable: [gofmt, goimports]
  settings:
    goimports:
      local-prefixes: [github.com/wetdock/wetdock]
issues:
  max-issues-per-linter: 0
  max-same-issues: 0
