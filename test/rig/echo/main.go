// Command echo is the backend of the load balancers in tests and benchmarks.
//
// On port 7000 it answers each line over TCP, and each datagram over UDP, with its pod's name and the client's address,
// and logs those that start with "note". On TCP port 7001 it sends zeros until the client hangs up.
package main

import (
	"bufio"
	"bytes"
	"log"
	"net"
	"os"
)

func main() {
	pod, err := os.Hostname()
	if err != nil {
		log.Fatal(err)
	}
	reply := func(request []byte, client net.IP) []byte {
		if bytes.HasPrefix(request, []byte("note")) {
			log.Printf("%s from %s", bytes.TrimSpace(request), client)
		}
		return []byte(pod + " " + client.String() + "\n")
	}
	datagrams, err := net.ListenUDP("udp4", &net.UDPAddr{Port: 7000})
	if err != nil {
		log.Fatal(err)
	}
	zeros := make([]byte, 256<<10)
	go serve(7001, func(c *net.TCPConn) {
		for err := error(nil); err == nil; {
			_, err = c.Write(zeros)
		}
	})
	go serve(7000, func(c *net.TCPConn) {
		for lines := bufio.NewScanner(c); lines.Scan(); {
			if _, err := c.Write(reply(lines.Bytes(), c.RemoteAddr().(*net.TCPAddr).IP)); err != nil {
				return
			}
		}
	})
	for request := make([]byte, 2048); ; {
		n, client, err := datagrams.ReadFromUDP(request)
		if err != nil {
			log.Fatal(err)
		}
		_, _ = datagrams.WriteToUDP(reply(request[:n], client.IP), client) // The client retries.
	}
}

func serve(port int, handle func(*net.TCPConn)) {
	l, err := net.ListenTCP("tcp4", &net.TCPAddr{Port: port})
	for err == nil {
		var c *net.TCPConn
		c, err = l.AcceptTCP()
		if err == nil {
			go func() {
				defer c.Close()
				handle(c)
			}()
		}
	}
	log.Fatal(err)
}
