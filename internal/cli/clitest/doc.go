// Package clitest runs commands in tests, against a fake service and a fake host. It imports every command,
// so only external test packages can use it. It works only on Linux.
package clitest
