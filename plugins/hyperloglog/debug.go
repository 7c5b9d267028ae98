package hyperloglog

import (
	"bytes"
	"encoding/binary"
	"fmt"
	"math"
	"math/rand/v2"
	"slices"

	"github.com/troupekv/troupe/plugins"
	"github.com/troupekv/troupe/plugins/strings"
	"github.com/troupekv/troupe/transport/resp"
)

func pfdebug(c plugins.Call) error {
	e, err := c.Write(c.Args()[2], strings.TypeName)
	s, err := open(e, err)
	if err != nil {
		return err
	}
	if s == nil {
		return plugins.Error("ERR The specified key does not exist")
	}
	switch verb, w := c.Args()[1], c.Reply(); {
	case plugins.Is(verb, "encoding") && s.isDense():
		w.Status("dense")
	case plugins.Is(verb, "encoding"):
		w.Status("sparse")
	case plugins.Is(verb, "decode"):
		return writeRuns(w, s)
	case plugins.Is(verb, "todense") && s.isDense():
		w.Int(0)
	case plugins.Is(verb, "todense"):
		w.Int(1)
		return storeDense(e)
	case plugins.Is(verb, "getreg"):
		return writeRegisters(w, e)
	default:
		return plugins.Errorf("ERR Unknown PFDEBUG subcommand '%s'", verb)
	}
	return nil
}

func storeDense(e plugins.Entry) error {
	if sketch(e.Bytes()).isDense() {
		return nil
	}
	dense, err := sketch(slices.Clone(e.Bytes())).toDense()
	if err == nil {
		e.SetBytes(dense)
	}
	return err
}

func writeRegisters(w *resp.Writer, e plugins.Entry) error {
	if err := storeDense(e); err != nil {
		return err
	}
	s := sketch(e.Bytes())
	w.Array(registerCount)
	for i := range registerCount {
		w.Int(int64(s.register(i)))
	}
	return nil
}

func writeRuns(w *resp.Writer, s sketch) error {
	if s.isDense() {
		return plugins.Error("ERR HLL encoding is not sparse")
	}
	var text []byte
	err := s.eachRun(func(_ int, r run) {
		switch {
		case r.rank > 0:
			text = fmt.Appendf(text, "v:%d,%d ", r.rank, r.length)
		case r.length > maxShortZeros:
			text = fmt.Appendf(text, "Z:%d ", r.length)
		default:
			text = fmt.Appendf(text, "z:%d ", r.length)
		}
	})
	w.Bulk(bytes.TrimSpace(text))
	return err
}

func (p *plugin) pfselftest(c plugins.Call) error {
	random := rand.New(rand.NewPCG(rand.Uint64(), rand.Uint64()))
	if err := checkPacking(random); err != nil {
		return err
	}
	c.Reply().OK()
	return checkAccuracy(random, 1_000_000, int(p.sparseLimit.Get()))
}

// checkPacking writes dense registers over each other and reads them back.
func checkPacking(random *rand.Rand) error {
	var want registers
	s := sketch(emptySketch).withRegisters(&want)
	for range 16 * registerCount {
		index, rank := random.IntN(registerCount), uint8(random.IntN(registerMask+1))
		want[index] = rank
		s.setRegister(index, rank)
	}
	for index, rank := range want {
		if got := s.register(index); got != rank {
			return plugins.Errorf("ERR TESTFAILED register %d holds %d instead of %d", index, got, rank)
		}
	}
	return nil
}

// checkAccuracy counts in both forms, which must agree and stay within six standard errors.
func checkAccuracy(random *rand.Rand, elements, sparseLimit int) (err error) {
	counters := []sketch{sketch(emptySketch), sketch(emptySketch).withRegisters(&registers{})}
	element := make([]byte, 8)
	for n, checkpoint := 1, 1; n <= elements; n++ {
		binary.LittleEndian.PutUint64(element, random.Uint64())
		for i, s := range counters {
			if counters[i], _, err = s.add(element, sparseLimit); err != nil {
				return err
			}
		}
		if n < checkpoint {
			continue
		}
		checkpoint *= 10
		a, errA := counters[0].count()
		b, errB := counters[1].count()
		tolerance := 2 + 6*1.04/math.Sqrt(registerCount)*float64(n)
		if errA != nil || errB != nil || a != b || math.Abs(float64(a)-float64(n)) > tolerance {
			return plugins.Errorf("ERR TESTFAILED %d elements were counted as %d and, in the dense form, as %d", n, a, b)
		}
	}
	return nil
}
