package bench

import (
	"encoding/json"
	"flag"
	"fmt"
	"math"
	"os"
	"testing"
	"time"
)

var (
	rounds     = flag.Int("rounds", 5, "how often each case is measured")
	roundTime  = flag.Duration("round", 2*time.Second, "how long each measurement lasts")
	ratiosPath = flag.String("ratios", "", "write the throughput ratios to this file, as JSON")
)

const (
	withFsync    = "toolbus"
	withoutFsync = "toolbus, interval"
	floor        = "floor"
	dbosPeer     = "DBOS"
	mcpPeer      = "MCP proxy"
)

type contender struct {
	name string
	run  system
}

type workload struct{ clients, size int }

type measured struct {
	name string
	workload
}

// figures has a value a round for each contender and workload: calls a second with many clients, latency with one.
type figures map[measured][]float64

// compare takes turns between the contenders, so that a slow spell of the machine falls on all of them.
func compare(b *testing.B, contenders []contender, workloads ...workload) figures {
	for _, c := range contenders {
		drive(b, c.run, manyClients, 8, during(*roundTime/2))
	}
	all := figures{}
	for range *rounds {
		for _, w := range workloads {
			for _, c := range contenders {
				s := drive(b, c.run, w.clients, w.size, during(*roundTime))
				value := s.callsPerSecond
				if w.clients == 1 {
					value = s.latency
				}
				all[measured{c.name, w}] = append(all[measured{c.name, w}], value)
			}
		}
	}
	all.print(contenders, workloads)
	return all
}

func (f figures) print(contenders []contender, workloads []workload) {
	for _, w := range workloads {
		format, unit := "%.0f", "calls/s"
		if w.clients == 1 {
			format, unit = "%.2f", "ms"
		}
		fmt.Printf("\nBatches of %d from %d clients, %s: median (least–most) of %d rounds\n", w.size, w.clients, unit, *rounds)
		for _, c := range contenders {
			fmt.Printf("  %-24s %s\n", c.name, spread(format, f[measured{c.name, w}]))
		}
	}
	fmt.Println()
}

// ratio is the median of the ratios within each round.
func (f figures) ratio(name, other string, w workload) float64 {
	var ratios []float64
	for round, value := range f[measured{name, w}] {
		ratios = append(ratios, value/f[measured{other, w}][round])
	}
	fmt.Printf("%s ÷ %s, batches of %d from %d clients: %s\n", name, other, w.size, w.clients, spread("%.2f", ratios))
	return math.Round(median(ratios)*1000) / 1000
}

func startDurable(b *testing.B) []contender {
	return []contender{
		{withFsync, startToolbus(b).run},
		{dbosPeer, startDBOS(b)},
		{withoutFsync, startToolbus(b, "TOOLBUS_SYNC=interval").run},
		{floor, startFloor(b)},
	}
}

func BenchmarkPeers(b *testing.B) {
	contenders := append(startDurable(b), contender{mcpPeer, startMCPProxy(b)})
	all := compare(b, contenders, workload{manyClients, 1}, workload{manyClients, 8}, workload{1, 1}, workload{1, 8})
	for _, size := range []int{1, 8} {
		all.ratio(withFsync, dbosPeer, workload{manyClients, size})
		all.ratio(withFsync, mcpPeer, workload{manyClients, size})
		all.ratio(withFsync, dbosPeer, workload{1, size})
		all.ratio(withoutFsync, floor, workload{manyClients, size})
	}
}

func BenchmarkRatios(b *testing.B) {
	all := compare(b, startDurable(b), workload{manyClients, 1}, workload{manyClients, 8})
	ratios := map[string]float64{}
	for _, size := range []int{1, 8} {
		ratios[fmt.Sprint("dbos_", size)] = all.ratio(withFsync, dbosPeer, workload{manyClients, size})
		ratios[fmt.Sprint("floor_", size)] = all.ratio(withoutFsync, floor, workload{manyClients, size})
	}
	if *ratiosPath != "" {
		must(0, os.WriteFile(*ratiosPath, append(must(json.Marshal(ratios)), '\n'), 0o644))
	}
}
