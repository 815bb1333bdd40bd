// The conformance plugin in Go.
package main

import (
	"cmp"
	"errors"
	"fmt"
	"math"
	"math/rand/v2"
	"strconv"
	"strings"
	"sync"
	"time"

	"tenon.dev/sdk/kube"
	"tenon.dev/sdk/tenon"
	"tenon.dev/sdk/tenonhttp"
)

const api tenonhttp.Endpoint = "api"

var (
	named = tenon.ConfigMapKind.Named
	token = tenon.SecretKind.Named("token").In("vault")
)

type exercise struct {
	tenon.Object
	Spec struct {
		Part, Text string
		// Number has no type of its own, to show that an integer keeps its value all the same.
		Number any
	}
}

type config struct{ Colour string }

type configMap struct {
	tenon.Object
	Data      map[string]string `json:"data"`
	Immutable bool              `json:"immutable,omitempty"`
}

type item struct {
	ID                int
	Name, Token, Next string
}

type data = map[string]string

func newConfigMap(name string, content data) configMap {
	return configMap{Object: named(name).Object(), Data: content}
}

func namesOf(items []item) string {
	var names []string
	for _, item := range items {
		names = append(names, item.Name)
	}
	return strings.Join(names, " ")
}

func read(config config) (tenon.Outcome, error) {
	secret, err := tenon.Get[tenon.Secret](token)
	if secret == nil {
		missing := fmt.Errorf("wrapped: %w", tenon.Waiting("NoToken", "create it"))
		return tenon.Outcome{}, cmp.Or(err, tenon.Apply(newConfigMap("so-far", data{})), missing)
	}
	options := tenon.ListOptions{Namespace: tenon.AllNamespaces, Selector: "tier=gold"}
	listed, err := tenon.List[tenon.Object](tenon.SecretKind, options)
	var names []string
	for _, found := range listed {
		names = append(names, found.Metadata.Name)
	}
	served := fmt.Sprint(tenon.Serves(tenon.SecretKind), tenon.Serves(tenon.Kind{APIVersion: "example.com/v1", Kind: "Nothing"}))
	seen := data{"token": string(secret.Data["key"]), "listed": strings.Join(names, " "), "served": served, "config": config.Colour}
	return tenon.ReadyBecause("Seen", "all is read"), errors.Join(err, tenon.Apply(newConfigMap("seen", seen)))
}

func write() (tenon.Outcome, error) {
	tenon.Keep(named("so-far"))
	held := newConfigMap("held", data{})
	held.Metadata.Finalizers = []string{"example.com/x"}
	err := errors.Join(
		tenon.Apply(newConfigMap("retained", data{}), tenon.Retain),
		tenon.Apply(newConfigMap("theirs", data{"by": "plugin"}), tenon.IfAbsent),
		tenon.Apply(held, tenon.Verbatim),
	)
	tenon.Barrier()
	err = errors.Join(err, tenon.Patch(named("patched"), tenon.Map{"data": data{"by": "plugin"}}))
	tenon.Delete(named("doomed"))
	tenon.OwnedBy(named("owner"))
	tenon.SetCondition("Yes", tenon.ConditionTrue, "Stated", "")
	tenon.SetCondition("No", tenon.ConditionFalse, "Stated", "")
	tenon.SetCondition("Maybe", tenon.ConditionUnknown, "Stated", "")
	tenon.Event("Fine", "a Normal one")
	tenon.Warning("Odd", "a Warning")
	return tenon.Progressing("Writing", "not yet"), err
}

func draw() (tenon.Outcome, error) {
	live, err := tenon.Get[configMap](named("drawn"))
	drawn := newConfigMap("drawn", cmp.Or(live, &configMap{}).Data)
	if day := tenon.Now().Format(time.DateOnly); drawn.Data["day"] != day {
		fresh := data{"random": fmt.Sprint(rand.Uint64()), "password": tenon.Password(300), "day": day, "repeated": ""}
		fresh["length"] = strconv.Itoa(len(fresh["password"]))
		for _, key := range []string{"random", "password"} {
			if fresh[key] == drawn.Data[key] {
				fresh["repeated"] += key
			}
		}
		drawn.Data = fresh
	}
	drawn.Immutable = true
	tenon.RequeueAfter(24 * time.Hour)
	return tenon.Ready(), errors.Join(err, tenon.Apply(drawn, tenon.Recreate))
}

func callOut() (tenon.Outcome, error) {
	organization, err := tenonhttp.ReadJSON[tenon.Map](api.Get(tenonhttp.Path("orgs", "a b")))
	if err == nil && organization == nil {
		err = api.Post("/orgs").JSON(tenon.Map{"name": "a b"}).Accept(409).Send()
	}
	apps, listErr := tenonhttp.ReadPages[item](api.Get("/apps").Query("q", "é&").MaxAge(time.Minute))
	receipt := tenon.SecretKind.Named("receipt")
	made, sendErr := api.Post("/apps").JSON(tenon.Map{"name": "mine"}).SendOnce(receipt)
	if made.State == tenonhttp.Unknown {
		for _, app := range apps {
			if app.Name == "mine" {
				err = errors.Join(err, api.Delete(tenonhttp.Path("apps", strconv.Itoa(app.ID))).Send())
			}
		}
		tenon.Barrier()
		tenon.Delete(receipt)
	}
	if err = errors.Join(err, listErr, sendErr); err != nil || made.State != tenonhttp.Answered {
		return tenon.Outcome{}, cmp.Or(err, tenon.Waiting("Creating", string(made.State)))
	}
	app, err := tenonhttp.Decode[item](made.Response)
	return tenon.Ready(), errors.Join(err, tenon.Apply(newConfigMap("app", data{"token": app.Token, "names": namesOf(apps)})))
}

func pages() (tenon.Outcome, error) {
	found, err := tenonhttp.ReadPagesBy(api.Get("/log").Query("size", "1"), "after", func(page item) string { return page.Next })
	if err != nil {
		return tenon.Outcome{}, err
	}
	closed, err := api.Get("/closed").Header("X-Asker", "me").Accept(403).Read()
	return tenon.ReadyBecause("Read", fmt.Sprintf("%s %d %s", namesOf(found), closed.Status, closed.Headers["x-entry"])), err
}

func copyText(exercise exercise) (tenon.Outcome, error) {
	text := exercise.Spec.Text
	live, err := tenon.Get[tenon.Object](tenon.SecretKind.Named("copy"))
	return tenon.ReadyBecause("Copied", text), errors.Join(
		err,
		tenon.Apply(tenon.NewSecret("copy", tenon.SecretData{"text": []byte(text)})),
		tenon.SetStatus(tenon.Map{
			"number":  exercise.Spec.Number,
			"label":   kube.SafeLabel(text),
			"hash":    kube.ContentHash(text),
			"isChild": live != nil && kube.IsChildOf(*live, exercise.Object) && !kube.IsChildOf(exercise.Object, *live),
		}),
	)
}

// count reads each object again in a goroutine of its own, so that the host answers on many small stacks.
func count() (tenon.Outcome, error) {
	listed, err := tenon.List[tenon.Object](tenon.ConfigMapKind, tenon.ListOptions{})
	var (
		readers sync.WaitGroup
		mutex   sync.Mutex
		size    int
	)
	for _, one := range listed {
		readers.Add(1)
		go func() {
			defer readers.Done()
			if again, _ := tenon.Get[configMap](one.Ref()); again != nil {
				mutex.Lock()
				defer mutex.Unlock()
				size += len(again.Data["text"])
			}
		}()
	}
	readers.Wait()
	return tenon.ReadyBecause("Counted", fmt.Sprint(len(listed), size)), err
}

func tokenText() string {
	secret, _ := tenon.Get[tenon.Secret](token)
	return string(cmp.Or(secret, &tenon.Secret{}).Data["key"])
}

func reconcile(exercise exercise, config config) (tenon.Outcome, error) {
	stop := tenon.Invalid("NoSuchPart", "name another")
	switch exercise.Spec.Part {
	case "read":
		return read(config)
	case "write":
		return write()
	case "draw":
		return draw()
	case "http":
		return callOut()
	case "pages":
		return pages()
	case "copy":
		return copyText(exercise)
	case "count":
		return count()
	case "crash":
		fmt.Print("about to crash")
		panic(tokenText())
	case "error":
		_, err := strconv.Atoi(tokenText())
		return tenon.Ready(), err
	case "unwritable":
		_ = tenon.Apply(tenon.Map{"size": math.NaN()})
		return tenon.Ready(), nil
	case "nothing":
		return tenon.Outcome{}, nil
	case "garbled":
		return tenon.ReadyBecause("Garbled", "a\xffb"), nil
	case "fail":
		stop = tenon.Failed("OnPurpose", "try again")
	}
	return tenon.Outcome{}, errors.Join(tenon.Apply(newConfigMap("unwritten", data{})), stop)
}

func finalize(exercise exercise, _ config) (tenon.Outcome, error) {
	return tenon.Ready(), tenon.Apply(newConfigMap("farewell", data{"to": exercise.Metadata.Name}), tenon.Retain)
}

var plugin = tenon.Plugin[exercise, config]{Reconcile: reconcile, Finalize: finalize}

func init() { tenon.Export(plugin) }

func main() {}
