package tracking

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/troupekv/troupe/actors/internal/server/clients"
	"github.com/troupekv/troupe/plugins"
)

// maxPrefixes bounds one client's prefixes, each of which every write is compared with.
const maxPrefixes = 1024

func (t *Table) commands() []plugins.Command {
	subcommand := func(name, syntax string, arity int, run func(*tracker, plugins.Call) error, summary string) plugins.Command {
		return plugins.Command{
			Name: name, Syntax: syntax, Arity: arity, Summary: summary,
			Flags: plugins.NoScript | plugins.Loading | plugins.Stale, Categories: plugins.CategoryConnection,
			Run: func(c plugins.Call) error {
				client := clients.Of(c)
				if client == nil {
					return errors.New("only a client's connection can track keys")
				}
				k, ok := clients.Attached[*tracker](client)
				if !ok {
					k = &tracker{table: t, session: client}
					client.Attach(k)
				}
				return run(k, c)
			},
		}
	}
	return []plugins.Command{{Name: "client", Subcommands: []plugins.Command{
		subcommand("tracking", "ON | OFF [REDIRECT id] [PREFIX prefix [PREFIX prefix ...]] [BCAST] [OPTIN] [OPTOUT] [NOLOOP]", -3,
			(*tracker).switchTracking, "Has this connection told when keys that it may have cached change."),
		subcommand("caching", "YES | NO", 3, (*tracker).setCaching, "Says whether the next command's keys are tracked, under OPTIN or OPTOUT."),
		subcommand("getredir", "", 2, (*tracker).tellRedirect, "Answers which connection gets this one's invalidations."),
		subcommand("trackinginfo", "", 2, (*tracker).describe, "Describes this connection's tracking."),
	}}}
}

func (k *tracker) switchTracking(c plugins.Call) error {
	o, err := k.table.parseOptions(c.Args()[3:])
	switch state := c.Args()[2]; {
	case err != nil:
		return err
	case plugins.Is(state, "off"):
		k.Release()
	case !plugins.Is(state, "on"):
		return plugins.ErrSyntax
	default:
		if err := k.check(o); err != nil {
			return err
		}
		if o.broadcast && len(o.prefixes) == 0 {
			o.prefixes = []string{""}
		}
		k.enable(o)
	}
	c.Reply().OK()
	return nil
}

func (t *Table) parseOptions(args [][]byte) (o options, err error) {
	flags := map[string]*bool{"bcast": &o.broadcast, "optin": &o.optIn, "optout": &o.optOut, "noloop": &o.noLoop}
	for ; len(args) > 0; args = args[1:] {
		switch name := strings.ToLower(string(args[0])); {
		case flags[name] != nil:
			*flags[name] = true
		case name == "prefix" && len(args) > 1:
			args = args[1:]
			o.prefixes = append(o.prefixes, string(args[0]))
		case name != "redirect" || len(args) == 1:
			return o, plugins.ErrSyntax
		case o.redirect != 0:
			return o, errors.New("A client can only redirect to a single other client")
		default:
			args = args[1:]
			if o.redirect, err = plugins.Int(args[0]); err != nil {
				return o, err
			}
			if t.sessions.Find(o.redirect) == nil {
				return o, errors.New("The client ID you want redirect to does not exist")
			}
		}
	}
	return o, nil
}

func (k *tracker) check(o options) error {
	const reenable = " before disabling tracking for this client, and then re-enabling it with a different mode."
	switch {
	case !o.broadcast && len(o.prefixes) > 0:
		return errors.New("PREFIX option requires BCAST mode to be enabled")
	case k.on && k.broadcast != o.broadcast:
		return errors.New("You can't switch BCAST mode on/off" + reenable)
	case o.broadcast && (o.optIn || o.optOut):
		return errors.New("OPTIN and OPTOUT are not compatible with BCAST")
	case o.optIn && o.optOut:
		return errors.New("You can't specify both OPTIN mode and OPTOUT mode")
	case o.optIn && k.optOut || o.optOut && k.optIn:
		return errors.New("You can't switch OPTIN/OPTOUT mode" + reenable)
	case len(o.prefixes)+len(k.prefixes) > maxPrefixes:
		return fmt.Errorf("a client can track at most %d prefixes", maxPrefixes)
	}
	for i, text := range o.prefixes {
		overlaps := func(other string) bool { return strings.HasPrefix(text, other) || strings.HasPrefix(other, text) }
		const rule = "Prefixes for a single client must not overlap."
		if at := slices.IndexFunc(k.prefixes, overlaps); at >= 0 {
			return fmt.Errorf("Prefix '%s' overlaps with an existing prefix '%s'. %s", text, k.prefixes[at], rule)
		}
		if at := slices.IndexFunc(o.prefixes[i+1:], overlaps); at >= 0 {
			return fmt.Errorf("Prefix '%s' overlaps with another provided prefix '%s'. %s", text, o.prefixes[i+1+at], rule)
		}
	}
	return nil
}

func (k *tracker) setCaching(c plugins.Call) error {
	switch yes := plugins.Is(c.Args()[2], "yes"); {
	case !k.on:
		return errors.New("CLIENT CACHING can be called only when the client is in tracking mode with OPTIN or OPTOUT mode enabled")
	case !yes && !plugins.Is(c.Args()[2], "no"):
		return plugins.ErrSyntax
	case yes && !k.optIn:
		return errors.New("CLIENT CACHING YES is only valid when tracking is enabled in OPTIN mode.")
	case !yes && !k.optOut:
		return errors.New("CLIENT CACHING NO is only valid when tracking is enabled in OPTOUT mode.")
	}
	// Inside a transaction it covers the rest of it.
	if k.cachingFor = k.session.Sequence(); !k.session.InTransaction() {
		k.cachingFor++
	}
	c.Reply().OK()
	return nil
}

func (k *tracker) tellRedirect(c plugins.Call) error {
	c.Reply().Int(k.session.Info().Redirect)
	return nil
}

func (k *tracker) describe(c plugins.Call) error {
	reply := c.Reply()
	reply.Map(3)
	reply.BulkString("flags")
	start, count := reply.Len(), 0
	flag := func(name string, set bool) {
		if set {
			reply.BulkString(name)
			count++
		}
	}
	flag("on", k.on)
	flag("off", !k.on)
	flag("bcast", k.broadcast)
	flag("optin", k.optIn)
	flag("caching-yes", k.optIn && k.caching())
	flag("optout", k.optOut)
	flag("caching-no", k.optOut && k.caching())
	flag("noloop", k.noLoop)
	flag("broken_redirect", k.on && k.redirectBroken.Load())
	reply.SetAt(start, count)
	reply.BulkString("redirect")
	reply.Int(k.session.Info().Redirect)
	reply.BulkString("prefixes")
	reply.Strings(slices.Sorted(slices.Values(k.prefixes))...)
	return nil
}
