//go:build bench && linux

package balancer

import (
	"flag"
	"fmt"
	"os"
	"testing"
	"text/tabwriter"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/wetdock/wetdock/internal/linux/nstest"
	"github.com/wetdock/wetdock/test/rig"
)

var many = flag.Int("many", 1000, "load balancers to compare with 10")

// measurements are medians. The times count from the creation of one more Service.
type measurements struct{ packets, published, answered float64 }

func TestScale(t *testing.T) {
	w := newTestbed(t)
	measured := fmt.Sprint(w.address(t, w.create(t, "measured", 3, false)), ":", echoPort)
	w.grow(t, 1, 10)
	few := w.measure(t, measured)
	w.grow(t, 10, *many)
	lots := w.measure(t, measured)

	table := tabwriter.NewWriter(os.Stdout, 0, 0, 2, ' ', 0)
	fmt.Fprintf(table, "\nmedian of %d\twith 10\twith %d\tworse by\ttarget\n", *rounds, *many)
	fmt.Fprintf(table, "datagrams answered each second\t%.0f\t%.0f\t%.2f\t%s\n", few.packets, lots.packets, few.packets/lots.packets,
		rig.AtMost(few.packets/lots.packets, 1.5))
	for _, row := range []struct {
		name      string
		few, lots float64
	}{{"until the edge and the router have it, and it is published", few.published,
		lots.published}, {"until kube-proxy has it too, and it answers", few.answered, lots.answered}} {
		fmt.Fprintf(table, "%s\t%.0f ms\t%.0f ms\t%.2f\t%s\n", row.name, row.few*1000, row.lots*1000, row.lots/row.few,
			rig.AtMost(row.lots/row.few, 1.5))
	}
	fmt.Fprintf(table, "seconds until the first answer\t%.2f\t%.2f\t\t%s\n", few.answered, lots.answered,
		rig.AtMost(max(few.answered, lots.answered), 1))
	must(t, table.Flush())
}

func (w *testbed) grow(t *testing.T, from, to int) {
	for i := from; i < to-1; i++ {
		w.create(t, fmt.Sprint("other", i), 1, false)
	}
	awaitAnswer(t, fmt.Sprint(w.address(t, w.create(t, fmt.Sprint("other", to-1), 1, false)), ":", echoPort))
	nstest.Eventually(t, rig.Timeout, func() error {
		all, err := w.services.List(t.Context(), metav1.ListOptions{FieldSelector: "spec.type=LoadBalancer"})
		for i := 0; err == nil && i < len(all.Items); i++ {
			if len(all.Items[i].Status.LoadBalancer.Ingress) == 0 {
				err = fmt.Errorf("%s has no address", all.Items[i].Name)
			}
		}
		return err
	})
	time.Sleep(5 * time.Second) // The controllers finish their own work.
}

func (w *testbed) measure(t *testing.T, addr string) measurements {
	var rates, published, answered []float64
	for range *rounds {
		rates = append(rates, packets(t, addr))
		start := time.Now()
		address := w.address(t, w.create(t, "new", 1, false))
		published = append(published, time.Since(start).Seconds())
		awaitAnswer(t, fmt.Sprint(address, ":", echoPort))
		answered = append(answered, time.Since(start).Seconds())
		w.Kubectl.Run(t, "delete", "service/new")
		time.Sleep(time.Second)
	}
	return measurements{rig.Median(rates), rig.Median(published), rig.Median(answered)}
}
