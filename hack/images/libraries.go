package main

import (
	"bytes"
	"debug/elf"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"slices"
)

// libraryDirs are where glibc's loader looks with no cache, on Debian's and Fedora's families.
var libraryDirs = map[elf.Machine][]string{
	elf.EM_X86_64:  {"/lib/x86_64-linux-gnu", "/usr/lib/x86_64-linux-gnu", "/lib64", "/usr/lib64", "/usr/lib"},
	elf.EM_AARCH64: {"/lib/aarch64-linux-gnu", "/usr/lib/aarch64-linux-gnu", "/lib64", "/usr/lib64", "/usr/lib"},
}

// libraries lists the loaders and shared libraries on this host that the binaries need, directly or indirectly.
func libraries(binaries []string) ([]string, error) {
	var found []string
	for queue := slices.Clone(binaries); len(queue) > 0; queue = queue[1:] {
		paths, err := directDependencies(queue[0])
		if err != nil {
			return nil, fmt.Errorf("find the libraries of %s: %w", queue[0], err)
		}
		for _, path := range paths {
			if !slices.Contains(found, path) {
				found = append(found, path)
				queue = append(queue, path)
			}
		}
	}
	slices.Sort(found)
	return found, nil
}

// directDependencies returns a file's loader and the libraries that it names.
func directDependencies(file string) (paths []string, _ error) {
	raw, err := os.Open(file)
	if err != nil {
		return nil, err
	}
	defer raw.Close()
	f, err := elf.NewFile(segmentsOnly{raw})
	if err != nil {
		return nil, err
	}
	for _, p := range f.Progs {
		if p.Type == elf.PT_INTERP {
			loader, err := io.ReadAll(p.Open())
			if err != nil {
				return nil, err
			}
			paths = append(paths, string(bytes.TrimRight(loader, "\x00")))
		}
	}
	names, err := neededLibraries(f)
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

// segmentsOnly hides a 64-bit file's table of sections. The loader does not read it, and it is damaged in some of conda-forge's builds.
type segmentsOnly struct{ io.ReaderAt }

func (s segmentsOnly) ReadAt(p []byte, offset int64) (int, error) {
	n, err := s.ReaderAt.ReadAt(p, offset)
	if offset == 0 && n >= 64 {
		clear(p[40:48]) // the table's offset
		clear(p[60:64]) // the number of sections, and the index of the section with the names
	}
	return n, err
}

// neededLibraries reads the names of the needed libraries from the dynamic segment.
func neededLibraries(f *elf.File) (names []string, _ error) {
	i := slices.IndexFunc(f.Progs, func(p *elf.Prog) bool { return p.Type == elf.PT_DYNAMIC })
	if i < 0 {
		return nil, nil
	}
	entries := make([]elf.Dyn64, f.Progs[i].Filesz/16)
	if err := binary.Read(f.Progs[i].Open(), f.ByteOrder, entries); err != nil {
		return nil, err
	}
	table := slices.IndexFunc(entries, func(e elf.Dyn64) bool { return elf.DynTag(e.Tag) == elf.DT_STRTAB })
	for _, e := range entries {
		if elf.DynTag(e.Tag) != elf.DT_NEEDED || table < 0 {
			continue
		}
		name, err := stringAt(f, entries[table].Val+e.Val)
		if err != nil {
			return nil, err
		}
		names = append(names, name)
	}
	return names, nil
}

func stringAt(f *elf.File, address uint64) (string, error) {
	for _, p := range f.Progs {
		if p.Type == elf.PT_LOAD && address >= p.Vaddr && address < p.Vaddr+p.Filesz {
			text := make([]byte, 256)
			n, _ := p.ReadAt(text, int64(address-p.Vaddr))
			if name, _, ended := bytes.Cut(text[:n], []byte{0}); ended {
				return string(name), nil
			}
		}
	}
	return "", errors.New("a library's name is not in the file")
}
