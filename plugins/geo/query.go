package geo

import (
	"github.com/troupekv/troupe/plugins"
	"github.com/troupekv/troupe/plugins/internal/zset"
)

// centring is how a command names the centre of its search.
type centring uint8

const (
	byOption   centring = iota // GEOSEARCH
	byName                     // GEORADIUSBYMEMBER
	byPosition                 // GEORADIUS
)

// form tells the six search commands apart.
type form struct {
	centre centring
	writes bool
}

func (f form) isSearchStore() bool { return f.centre == byOption && f.writes }

// source is the index of the key that is searched.
func (f form) source() int {
	if f.isSearchStore() {
		return 2
	}
	return 1
}

func (f form) firstOption() int {
	switch f.centre {
	case byName:
		return 5
	case byPosition:
		return 6
	}
	return f.source() + 1
}

// findKeys is needed because the last STORE or STOREDIST is the one that counts.
func (f form) findKeys(args [][]byte, found []plugins.KeyRef) []plugins.KeyRef {
	found = append(found, plugins.KeyRef{Index: 1, Use: reads})
	destination := 0
	for i := f.firstOption(); i+1 < len(args); i++ {
		if plugins.Is(args[i], "store") || plugins.Is(args[i], "storedist") {
			i++
			destination = i
		}
	}
	if destination > 0 {
		found = append(found, plugins.KeyRef{Index: destination, Use: replaces})
	}
	return found
}

// query is one search.
type query struct {
	form form
	set  zset.Set
	area area
	// unit is the length in metres of the client's unit, or 0 before a shape is given.
	unit     float64
	centring centring

	// order is 1 for nearest first, -1 for farthest first, and otherwise 0.
	order int
	count int64
	// anyWillDo ends the search at the first count matches.
	anyWillDo bool

	withDistance, withHash, withPosition bool

	stores, storesDistance bool
	destination            []byte
}

func (q *query) parse(args [][]byte) error {
	if q.form.isSearchStore() {
		q.stores, q.destination = true, args[1]
	}
	err := q.parseCentreAndRadius(args[2:])
	for rest := args[q.form.firstOption():]; len(rest) > 0 && err == nil; {
		rest, err = q.parseOption(rest[0], rest[1:])
	}
	if err != nil {
		return err
	}
	return q.check(args[0])
}

// parseCentreAndRadius reads the arguments that the older commands have in fixed places.
func (q *query) parseCentreAndRadius(args [][]byte) error {
	switch {
	case q.form.centre == byPosition:
		if err := q.centreOnPosition(args); err != nil {
			return err
		}
		return q.parseCircle(args[2:])
	case q.form.centre == byName && q.set.Len() > 0:
		if err := q.centreOnMember(args[0]); err != nil {
			return err
		}
		return q.parseCircle(args[1:])
	}
	return nil
}

// parseOption returns the arguments that follow the option's own.
func (q *query) parseOption(word []byte, args [][]byte) (rest [][]byte, err error) {
	is := func(name string, values int) bool { return len(args) >= values && plugins.Is(word, name) }
	modern := q.form.centre == byOption
	switch {
	case is("withdist", 0):
		q.withDistance = true
	case is("withhash", 0):
		q.withHash = true
	case is("withcoord", 0):
		q.withPosition = true
	case is("asc", 0):
		q.order = 1
	case is("desc", 0):
		q.order = -1
	case is("any", 0):
		q.anyWillDo = true
	case is("count", 1):
		if q.count, err = plugins.Int(args[0]); err == nil && q.count < 1 {
			err = plugins.Error("ERR COUNT must be > 0")
		}
		return args[1:], err
	case q.form.isSearchStore() && is("storedist", 0):
		q.storesDistance = true
	case !modern && q.form.writes && (is("store", 1) || is("storedist", 1)):
		q.stores, q.storesDistance, q.destination = true, is("storedist", 1), args[0]
		return args[1:], nil
	case modern && q.centring == byOption && (q.unit == 0 || q.area.corners != nil) && is("bypolygon", 2):
		return q.parsePolygon(args)
	case q.area.corners != nil:
		return nil, plugins.ErrSyntax
	case modern && q.centring != byPosition && is("frommember", 1):
		return args[1:], q.centreOnMember(args[0])
	case modern && q.centring != byName && is("fromlonlat", 2):
		return args[2:], q.centreOnPosition(args)
	case modern && !q.area.isBox && is("byradius", 2):
		return args[2:], q.parseCircle(args)
	case modern && (q.area.isBox || q.unit == 0) && is("bybox", 3):
		return args[3:], q.parseBox(args)
	default:
		return nil, plugins.ErrSyntax
	}
	return args, nil
}

func (q *query) check(command []byte) error {
	modern := q.form.centre == byOption
	switch {
	case q.stores && q.details() > 0:
		culprit := "STORE option in GEORADIUS"
		if modern {
			culprit = "GEOSEARCHSTORE"
		}
		return plugins.Errorf("ERR %s is not compatible with WITHDIST, WITHHASH and WITHCOORD options", culprit)
	case modern && q.centring == byOption && q.area.corners == nil:
		return plugins.Errorf("ERR exactly one of FROMMEMBER or FROMLONLAT can be specified for %s", command)
	case modern && q.unit == 0:
		return plugins.Errorf("ERR exactly one of BYRADIUS, BYBOX and BYPOLYGON can be specified for %s", command)
	case q.anyWillDo && q.count == 0:
		return plugins.Error("ERR the ANY argument requires COUNT argument")
	}
	return nil
}

// details is the number of WITH options.
func (q *query) details() (n int) {
	for _, wanted := range [...]bool{q.withDistance, q.withHash, q.withPosition} {
		if wanted {
			n++
		}
	}
	return n
}

func (q *query) centreOnPosition(args [][]byte) (err error) {
	q.centring = byPosition
	q.area.centre, err = parsePoint(args)
	return err
}

// centreOnMember accepts any member if the key is missing, as nothing will be found then.
func (q *query) centreOnMember(member []byte) error {
	score, found := q.set.Score(member)
	if !found && q.set.Len() > 0 {
		return plugins.Errorf("ERR member %.200s does not exist", member)
	}
	q.centring, q.area.centre = byName, pointOf(score)
	return nil
}

func (q *query) parseCircle(args [][]byte) error {
	radius, err := plugins.Float(args[0])
	switch {
	case err != nil:
		return plugins.Error("ERR need numeric radius")
	case radius < 0:
		return plugins.Error("ERR radius cannot be negative")
	}
	return q.setSize(radius, radius, args[1])
}

func (q *query) parseBox(args [][]byte) error {
	width, widthErr := plugins.Float(args[0])
	height, heightErr := plugins.Float(args[1])
	switch {
	case widthErr != nil:
		return plugins.Error("ERR need numeric width")
	case heightErr != nil:
		return plugins.Error("ERR need numeric height")
	case width < 0 || height < 0:
		return plugins.Error("ERR height or width cannot be negative")
	}
	q.area.isBox = true
	return q.setSize(width/2, height/2, args[2])
}

func (q *query) setSize(halfWidth, halfHeight float64, unit []byte) (err error) {
	q.unit, err = parseUnit(unit)
	q.area.halfWidth, q.area.halfHeight = halfWidth*q.unit, halfHeight*q.unit
	return err
}
