//go:build linux

package tunnel

import (
	"bytes"
	"testing"
	"time"

	"pgregory.net/rapid"
)

// However sending, reading and releasing interleave, a stream holds no more than its window, and never stalls.
func TestWindowAccounting(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		total := rapid.IntRange(0, 64<<20).Draw(t, "budget")
		budget, w := NewBudget(1, total), newWindow()
		credit, buffered, now := initialWindow, 0, time.Duration(0)
		var forth, back []int // on the link: data, or if negative a release; and credit
		read := func(n int) {
			buffered -= n
			if w.read(n) {
				back = append(back, w.grant(budget.takeGrowth(w.wanted(now, 50*time.Millisecond))))
			}
		}
		part := func(t *rapid.T, of int) int { return of - rapid.IntRange(0, of).Draw(t, "left") }
		t.Repeat(map[string]func(*rapid.T){
			"send": func(t *rapid.T) {
				if n := part(t, credit); n > 0 {
					credit, forth = credit-n, append(forth, n)
				}
			},
			"release": func(*rapid.T) {
				if n := credit - initialWindow; n > 0 {
					credit, forth = credit-n, append(forth, -n)
				}
			},
			"arrive": func(t *rapid.T) {
				for _, n := range forth {
					if n > 0 {
						buffered += n
						if !w.spend(n) {
							t.Fatal("data within its credit was refused")
						}
						continue
					}
					freed, ok := w.shrink(-n)
					if !ok {
						t.Fatal("an honest release was refused")
					}
					budget.release(0, freed)
					read(0)
				}
				forth = nil
			},
			"read": func(t *rapid.T) { read(part(t, buffered)) },
			"credit": func(t *rapid.T) {
				for _, n := range back {
					credit += n
				}
				back, now = nil, now+time.Duration(rapid.IntRange(0, 60).Draw(t, "ms"))*time.Millisecond
			},
			"": func(t *rapid.T) {
				if w.credit+buffered+w.owed != w.size || w.size < initialWindow || w.size > maxWindow || w.grown()+budget.growth != total {
					t.Fatalf("%+v with %d buffered and %d of %d left", w, buffered, budget.growth, total)
				}
				if credit+buffered+len(forth)+len(back) == 0 {
					t.Fatalf("stalled: %+v", w)
				}
			},
		})
	})
}

func TestWindowGrowsOnlyWhileItIsTheLimit(t *testing.T) {
	for name, c := range map[string]struct {
		roundTrip   time.Duration
		rate        float64 // of the link or the reader, in bytes a second
		least, most int
	}{
		"short link":             {100 * time.Microsecond, 1e9, busyWindow, busyWindow},
		"long link":              {50 * time.Millisecond, 50e6, 2_500_000, maxWindow / 2},
		"long link, slow reader": {50 * time.Millisecond, 1e6, busyWindow, busyWindow},
		"very long link":         {time.Second, 1e9, maxWindow, maxWindow},
	} {
		w, now := newWindow(), time.Duration(0)
		for range 30 {
			n := w.credit
			now += max(c.roundTrip, time.Duration(float64(n)/c.rate*float64(time.Second)))
			w.spend(n)
			w.read(n)
			w.grant(w.wanted(now, c.roundTrip))
		}
		if w.size < c.least || w.size > c.most {
			t.Errorf("%s: the window is %d, want %d to %d", name, w.size, c.least, c.most)
		}
	}
}

func TestBacklogIsAPackedQueue(t *testing.T) {
	data := noise(1, 3*chunkSize)
	rapid.Check(t, func(t *rapid.T) {
		var b backlog
		var model bytes.Buffer
		size := rapid.IntRange(0, len(data))
		t.Repeat(map[string]func(*rapid.T){
			"push": func(t *rapid.T) {
				p := data[size.Draw(t, "from"):]
				b.push(p)
				model.Write(p)
			},
			"read": func(t *rapid.T) {
				p := make([]byte, size.Draw(t, "n"))
				if got := p[:b.read(p)]; !bytes.Equal(got, model.Next(len(p))) {
					t.Fatal("wrong bytes")
				}
			},
			"": func(t *rapid.T) {
				held := 0
				for c := b.head; c != nil; c = c.next {
					held += chunkSize
				}
				if b.empty() != (model.Len() == 0) || held >= model.Len()+2*chunkSize {
					t.Fatalf("%d bytes are held for %d", held, model.Len())
				}
			},
		})
	})
}
