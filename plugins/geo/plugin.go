// Package geo provides Redis's GEO commands.
//
// Places are members of an ordinary sorted set. A score interleaves 26 bits of
// longitude with 26 of latitude, exactly as in Redis, so that places near each
// other mostly have scores near each other. A search that is not asked to sort
// returns its results in the order of their scores.
package geo

import (
	"github.com/troupekv/troupe/plugins"
	"github.com/troupekv/troupe/plugins/internal/category"
)

type plugin struct{ host plugins.Host }

// New returns the plugin, for one node.
func New() plugins.Plugin { return &plugin{} }

func (p *plugin) Start(host plugins.Host) error {
	p.host = host
	return nil
}

func (p *plugin) Manifest() plugins.Manifest {
	commands := category.Of(plugins.CategoryGeo, p.placeCommands(), p.searchCommands())
	return plugins.Manifest{Name: "geo", Requires: []string{"sortedsets"}, Commands: commands, DeclaredKeysOnly: true, Unguarded: true}
}

// What commands do with their keys.
const (
	reads    = plugins.RO | plugins.Access
	replaces = plugins.OW | plugins.Update
)

const unitSyntax = "M | KM | FT | MI"

func (p *plugin) placeCommands() []plugins.Command {
	return []plugins.Command{{
		Name: "geoadd", Syntax: "key [NX | XX] [CH] longitude latitude member [longitude latitude member ...]",
		Summary: "Puts members at positions, adding those that are new.",
		Arity:   -5, Flags: plugins.Write | plugins.DenyOOM, Keys: plugins.FirstKey(plugins.RW | plugins.Update), Run: p.geoadd,
	}, {
		Name: "geopos", Syntax: "key [member ...]",
		Summary: "Looks up the longitude and latitude of members.",
		Arity:   -2, Flags: plugins.ReadOnly, Keys: plugins.FirstKey(reads), Run: geopos,
	}, {
		Name: "geohash", Syntax: "key [member ...]",
		Summary: "Spells the positions of members as standard geohashes.",
		Arity:   -2, Flags: plugins.ReadOnly, Keys: plugins.FirstKey(reads), Run: geohash,
	}, {
		Name: "geodist", Syntax: "key member1 member2 [" + unitSyntax + "]",
		Summary: "Measures how far apart two members are.",
		Arity:   -4, Flags: plugins.ReadOnly, Keys: plugins.FirstKey(reads), Run: geodist,
	}}
}

func (p *plugin) searchCommands() []plugins.Command {
	const (
		circle   = "radius " + unitSyntax
		details  = " [WITHCOORD] [WITHDIST] [WITHHASH]"
		ordering = " [COUNT count [ANY]] [ASC | DESC]"
		storing  = " [STORE key | STOREDIST key]"
		byPoint  = "key longitude latitude " + circle + details + ordering
		byMember = "key member " + circle + details + ordering
		shapes   = " FROMMEMBER member | FROMLONLAT longitude latitude BYRADIUS " + circle +
			" | BYBOX width height " + unitSyntax + " | BYPOLYGON count longitude latitude [longitude latitude ...]" + ordering
	)
	return []plugins.Command{
		p.command(form{centre: byPosition}, "georadius_ro", byPoint, "Finds the members within a distance of a position."),
		p.command(form{centre: byPosition, writes: true}, "georadius", byPoint+storing,
			"Finds or stores the members within a distance of a position."),
		p.command(form{centre: byName}, "georadiusbymember_ro", byMember, "Finds the members within a distance of a member."),
		p.command(form{centre: byName, writes: true}, "georadiusbymember", byMember+storing,
			"Finds or stores the members within a distance of a member."),
		p.command(form{}, "geosearch", "key"+shapes+details, "Finds the members within a circle, a box or a polygon."),
		p.command(form{writes: true}, "geosearchstore", "destination source"+shapes+" [STOREDIST]",
			"Stores the members that lie within a circle, a box or a polygon."),
	}
}

func (p *plugin) command(f form, name, syntax, summary string) plugins.Command {
	command := plugins.Command{
		Name: name, Syntax: syntax, Summary: summary,
		Arity: -f.firstOption(), Flags: plugins.ReadOnly, Keys: []plugins.KeySpec{{Use: reads, Index: f.source()}},
		Run: func(c plugins.Call) error { return p.search(c, f) },
	}
	if f.centre == byOption {
		command.Arity -= 5 // The shortest centre and shape.
	}
	if !f.writes {
		return command
	}
	command.Flags = plugins.Write | plugins.DenyOOM
	if f.centre == byOption {
		command.Keys = append(plugins.FirstKey(replaces), command.Keys...)
		command.CheckArgs = func(args [][]byte) error { return (&query{form: f}).parse(args) }
		return command
	}
	command.FindKeys = f.findKeys
	command.Keys = append(command.Keys,
		plugins.KeySpec{Use: replaces, Index: f.firstOption(), Keyword: "STORE"},
		plugins.KeySpec{Use: replaces, Index: f.firstOption(), Keyword: "STOREDIST"})
	return command
}
