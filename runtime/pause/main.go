//go:build unix

// Command pause holds a pod's namespaces open. As PID 1 of a pod that shares
// its process namespace, it also reaps the orphans there.
package main

import (
	"os"
	"os/signal"
	"syscall"
)

func main() {
	// Separate channels, so that a burst of exits cannot crowd out the request to stop.
	stop, exited := make(chan os.Signal, 1), make(chan os.Signal, 1)
	signal.Notify(stop, syscall.SIGTERM, syscall.SIGINT)
	signal.Notify(exited, syscall.SIGCHLD)
	for {
		reap()
		select {
		case <-stop:
			return
		case <-exited:
		}
	}
}

// reap collects every child that has ended; one signal may stand for many.
func reap() {
	for {
		if pid, _ := syscall.Wait4(-1, nil, syscall.WNOHANG, nil); pid <= 0 {
			return
		}
	}
}
