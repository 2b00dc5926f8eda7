# hack/package runs nfpm inside the folder that also becomes the .tar.gz.
name: wetdock
version: ${VERSION}
arch: ${ARCH}
platform: linux
section: admin
maintainer: The wetdock authors <wetdock@users.noreply.github.com>
homepage: https://github.com/wetdock/wetdock
license: Apache-2.0
description: |
  A managed Kubernetes service that you run yourself
  wetdock hosts control planes and takes nodes from anywhere.
  Nothing starts until you run "wetdock up".

contents:
  - {src: bin/wetdock, dst: /usr/bin/wetdock}
  - {src: wetdock, dst: /usr/bin/kubectl-wetdock, type: symlink}
  - {src: libexec/wetdock, dst: /usr/libexec/wetdock, type: tree}
  - {src: LICENSE, dst: /usr/share/doc/wetdock/copyright, packager: deb}
  - {src: LICENSE, dst: /usr/share/licenses/wetdock/LICENSE, type: license, packager: rpm}
  - {src: ../completion/bash, dst: /usr/share/bash-completion/completions/wetdock}
  - {src: ../completion/fish, dst: /usr/share/fish/vendor_completions.d/wetdock.fish}
  - {src: ../completion/zsh, dst: /usr/share/zsh/vendor-completions/_wetdock, packager: deb}
  - {src: ../completion/zsh, dst: /usr/share/zsh/site-functions/_wetdock, packager: rpm}

scripts:
  postremove: ../postremove

depends: [nftables]

rpm:
  buildhost: wetdock
