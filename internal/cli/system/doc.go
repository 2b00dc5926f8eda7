// Package system connects the command line to the parts of wetdock that need Linux.
package system
