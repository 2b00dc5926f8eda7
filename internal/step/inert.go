//go:build !crash

package step

func pass(Point) {}
