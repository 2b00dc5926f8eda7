module wetdock.local/flanneld

go 1.26.8

require github.com/flannel-io/flannel v0.28.11
