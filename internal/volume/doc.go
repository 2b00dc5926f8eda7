// Package volume provisions the default StorageClass, a directory on the node that the scheduler chose, and guards its data.
//
// A volume is erased in only three cases: its claim is deleted and its reclaim policy is Delete; its Volume object is deleted; or its
// machine is removed and mayErase allows it. Any other removal of a machine leaves its volumes on the disk.
//
// It may import clusterclient, management, plane, linux, wire, kube and base.
package volume
