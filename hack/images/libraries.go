package main

import (
	"bytes"
	"debug/elf"
	"fmt"
	"io"
	"path/filepath"
	"slices"
)

// libraryDirs are where glibc's loader looks with no cache, on Debian's and Fedora's families.
var libraryDirs = map[elf.Machine][]string{
	elf.EM_X86_64:  {"/lib/x86_64-linux-gnu", "/usr/lib/x86_64-linux-gnu", "/lib64", "/usr/lib64", "/usr/lib"},
	elf.EM_AARCH64: {"/lib/aarch64-linux-gnu", "/usr/lib/aarch64-linux-gnu", "/lib64", "/usr/lib64", "/usr/lib"},
}

// libraries lists this host's files that the programs need in order to start, with what those need.
func libraries(programs []string) ([]string, error) {
	var found []string
	for queue := slices.Clone(programs); len(queue) > 0; queue = queue[1:] {
		paths, err := needs(queue[0])
		if err != nil {
			return nil, fmt.Errorf("find the libraries of %s: %w", queue[0], err)
		}
		for _, path := range paths {
			if !slices.Contains(found, path) {
				found, queue = append(found, path), append(queue, path)
			}
		}
	}
	slices.Sort(found)
	return found, nil
}

// needs returns a file's loader and the libraries that it names.
func needs(file string) (paths []string, _ error) {
	f, err := elf.Open(file)
	if err != nil {
		return nil, err
	}
	defer f.Close()
	for _, p := range f.Progs {
		if p.Type == elf.PT_INTERP {
			loader, err := io.ReadAll(p.Open())
			if err != nil {
				return nil, err
			}
			paths = append(paths, string(bytes.TrimRight(loader, "\x00")))
		}
	}
	names, err := f.ImportedLibraries()
	if err != nil {
		return nil, err
	}
	for _, name := range names {
		dirs := libraryDirs[f.Machine]
		i := slices.IndexFunc(dirs, func(dir string) bool { return exists(filepath.Join(dir, name)) })
		if i < 0 {
			return nil, fmt.Errorf("this host has no %s in %v; install it", name, dirs)
		}
		paths = append(paths, filepath.Join(dirs[i], name))
	}
	return paths, nil
}
