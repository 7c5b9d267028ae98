package exec

import (
	"errors"
	"slices"

	"github.com/troupekv/troupe/actors/internal/data/command"
	"github.com/troupekv/troupe/actors/internal/data/commitlog"
	"github.com/troupekv/troupe/plugins"
	"github.com/troupekv/troupe/transport/resp"
)

const maxInvokeDepth = 16

var (
	errNoScript    = errors.New("This Redis command is not allowed from script")
	errReadOnlyRun = errors.New("Write commands are not allowed from read-only scripts.")
	errOtherSlot   = errors.New("Script attempted to access keys that do not hash to the same slot")
	errNotLocal    = errors.New("Script attempted to access a non local key in a cluster node")
	errScriptDown  = errors.New("Script attempted to access a key while the cluster is down")
	errStaleScript = errors.New("Can not execute the command on a stale replica")
	errNeedsAll    = errors.New("This command needs every slot: a script that calls it must declare no keys, or have the flag allow-cross-slot-keys")
	errTooDeep     = errors.New("commands invoke each other too deeply")
)

func (c *call) Permitted(args [][]byte) error {
	if len(args) == 0 {
		return plugins.ErrUnknownCommand
	}
	spec, err := c.runner.executor.Commands.Resolve(args)
	if guard := c.runner.client.Guard; err == nil && guard != nil {
		return guard.Check(spec, args, c.database, command.DryRun, c.request.Spec)
	}
	return err
}

func (c *call) Invoke(reply *resp.Writer, args [][]byte) error {
	if len(args) == 0 {
		return plugins.ErrUnknownCommand
	}
	r, err := c.runner, c.invoke(reply, args)
	if c.errorCounted = err != nil && r.depth == 0 && r.source == fromClient && !r.refusing(); c.errorCounted {
		r.executor.Counters.CountError(plugins.ErrorText(err))
	}
	return err
}

// replyError counts the error, unless it follows from that of the last invoked command.
func (c *call) replyError(reply *resp.Writer, err error) {
	if c.errorCounted {
		reply.Error(plugins.ErrorText(err))
	} else {
		c.runner.executor.Counters.ReplyError(reply, err)
	}
}

func (c *call) invoke(reply *resp.Writer, args [][]byte) error {
	r, req := c.runner, &c.invocation
	if c.closeEntries(); !c.invoked {
		c.invoked, c.firstInvocation = true, r.effects.mark()
	}
	req.Args, req.database = args, c.database
	r.resolve(req)
	flags, err := c.admitInvocation(req)
	if err != nil {
		if req.Spec != nil {
			r.tally.Rejected(req.Spec.ID)
		}
		return err
	}
	r.depth++
	r.clock.Lap()
	inner, notices := r.frame(req, flags, reply), len(r.notices)
	if err = r.execute(inner); inner.repeatsMessage() && len(r.notices) > notices {
		r.notices = slices.Delete(r.notices, notices, len(r.notices))
	}
	if r.depth--; inner.keepsDatabase {
		c.database = inner.database
	}
	c.invokedChange = c.invokedChange || inner.Changed()
	c.recorded, c.changedKeys = c.recorded || inner.Changed(), c.changedKeys || inner.Changed()
	c.invokedWrite = c.invokedWrite || flags&plugins.Write != 0
	return err
}

// closeEntries ends a call's use of the keys that it has open.
func (c *call) closeEntries() {
	r := c.runner
	r.recordSoFar(c)
	r.settle(byCommand)
	c.beginSegment()
}

func (c *call) admitInvocation(req *Request) (plugins.Flags, error) {
	if req.err != nil {
		return 0, req.err
	}
	r, flags := c.runner, req.flags()
	if flags&(plugins.Exclusive|plugins.NodeWide) != 0 && flags&plugins.NoScript == 0 {
		r.claimEverySlot()
	}
	switch {
	case r.refusing():
		return 0, plugins.ErrSlotMoving
	case flags&plugins.NoScript != 0:
		return 0, errNoScript
	case r.depth >= maxInvokeDepth:
		return 0, errTooDeep
	case flags&mayChange != 0 && c.flags&mayChange == 0:
		return 0, errReadOnlyRun
	case flags&plugins.Exclusive != 0 && !r.exclusive:
		return 0, errNeedsAll
	case req.wide && !c.Standalone() || req.slot >= 0 && !r.exclusive && !r.reaches(req.slot):
		return 0, errOtherSlot
	case r.source != fromClient:
		return flags, nil
	}
	if guard := r.client.Guard; guard != nil {
		if err := guard.Check(req.Spec, req.Args, req.database, command.InScript, c.request.Spec); err != nil {
			return 0, err
		}
	}
	return flags, c.admitOnNode(req, flags)
}

func (c *call) admitOnNode(req *Request, flags plugins.Flags) error {
	r := c.runner
	if flags&plugins.Stale == 0 && r.executor.Refusal(Stale) != nil {
		return errStaleScript
	}
	// A script that has begun to write is not stopped halfway for want of memory.
	if flags&plugins.DenyOOM != 0 && r.overMemory && c.flags&plugins.AllowOOM == 0 && !c.Changed() && !c.invokedWrite {
		return errOutOfMemory
	}
	if flags&plugins.Write != 0 && !c.Changed() {
		if err := r.mayWrite(req.slot); err != nil {
			return err
		}
		if err := r.refusalOf(flags); err != nil {
			return err
		}
	}
	view := r.executor.View()
	// A ticket with a position means that the script was admitted as a master's.
	if flags&plugins.NodeWide != 0 && r.ticket.Position != commitlog.Nothing {
		r.job.nodeWide = true
	}
	if req.slot < 0 || !r.exclusive || view.Standalone() && view.MyMaster() != nil {
		return nil
	}
	// Whether this node answers for a key of a half-moved slot is decided when it is opened.
	switch err := r.route(view, req.slot, flags, req, nil); {
	case err == nil || dependsOnKeys(err):
		return nil
	case view.Standalone():
		return err
	case !view.Up():
		return errScriptDown
	case isHalfMoved(view, req.slot):
		return r.giveUp(errNotLocal)
	}
	return errNotLocal
}
