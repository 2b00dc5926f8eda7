//go:build vm && linux

package vm

import "fmt"

// startDocker builds the workload's image, and runs a container with a published port. check waits until that answers from outside.
func (g *virtualMachine) startDocker() (check func()) {
	g.t.Helper()
	g.run(`mkdir image; cd image; cp /usr/bin/busybox .; echo published >index.html; cat >Dockerfile <<'END'
FROM scratch
COPY busybox index.html /bin/
RUN ["/bin/busybox", "--install", "-s", "/bin"]
END
docker build --network none --tag ` + image + ` .`)
	g.run("docker run --detach --name published --restart always --stop-timeout 1 --publish 8088:80 " + image + " /bin/httpd -f -h /bin")
	return func() {
		g.t.Helper()
		g.eventually(func() error {
			if r := host.Try("curl", "-fsS", "--noproxy", "*", "--max-time", "20",
				"http://"+guestAddress+":8088/"); r.Stdout != "published\n" {
				return fmt.Errorf("the port that Docker publishes gives %q: %s", r.Stdout, r.Stderr)
			}
			return nil
		})
	}
}
