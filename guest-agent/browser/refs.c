#include "guest-agent/browser/refs.h"

#include "common/clock.h"
#include "common/fields.h"
#include "guest-agent/browser/active.h"
#include "guest-agent/desktop/task.h"

#define OBJECT_GROUP "mayfly-ref"

enum {
    MAX_REFS = 200 * 1000,
    REACH_MS = 10 * 1000,
};

typedef struct ref {
    Target *target;
    unsigned document;
    char *frame, *name, *key;
    int64_t node;
} Ref;

static GHashTable *by_name; /* owns them */
static GHashTable *by_key;
static uint64_t last_number;

/* Yields {x, y} in its frame's viewport, or {problem}. It waits for the element to come to rest,
 * and looks for a spot that nothing covers: first where it is, then with it in mid-screen. */
static const char find_spot[] =
    "async function () {"
    "  if (!this.isConnected) return {problem: 'stale'};"
    "  const element = this instanceof Element ? this : this.parentElement ?? this.parentNode.host;"
    "  const range = new Range();"
    "  if (element !== this) range.selectNode(this);"
    "  const boxes = () => [...(element === this ? this : range).getClientRects()]"
    "    .filter(box => box.width > 0 && box.height > 0);"
    "  const frame = () => new Promise(done => {"
    "    AbortSignal.timeout(200).onabort = done;"
    "    requestAnimationFrame(done);"
    "  });"
    "  const root = element.getRootNode();"
    "  const reaches = hit => {"
    "    if (hit === root.host || hit.closest('label')?.control === element) return true;"
    "    while (hit && hit !== element) hit = hit.assignedSlot ?? hit.parentNode ?? hit.host;"
    "    return !!hit;"
    "  };"
    "  let cover;"
    "  for (const block of ['nearest', 'center']) {"
    "    if (block === 'center') element.scrollIntoView({block, inline: block, behavior: "
    "'instant'});"
    "    await frame();"
    "    for (let tries = 0, before; tries < 60 && before !== JSON.stringify(boxes()); tries++) {"
    "      before = JSON.stringify(boxes());"
    "      await frame();"
    "    }"
    "    if (!this.isConnected) return {problem: 'stale'};"
    "    for (const [across, down] of [[.5, .5], [.2, .2], [.8, .2], [.2, .8], [.8, .8]])"
    "      for (const box of boxes().slice(0, 20)) {"
    "        const left = Math.max(box.left, 0), right = Math.min(box.right, innerWidth);"
    "        const top = Math.max(box.top, 0), bottom = Math.min(box.bottom, innerHeight);"
    "        if (left >= right || top >= bottom) continue;"
    "        const x = left + (right - left) * across, y = top + (bottom - top) * down;"
    "        const hit = root.elementFromPoint(x, y);"
    "        if (hit && reaches(hit)) return {x, y};"
    "        cover ||= hit;"
    "      }"
    "  }"
    "  if (!cover) return {problem: 'hidden'};"
    "  const words = (cover.innerText ?? '').trim().split('\\n')[0].slice(0, 60);"
    "  return {problem: 'covered', by: `<${cover.localName}> ${words}`.trim().slice(0, 100)};"
    "}";

static void free_ref(void *data)
{
    Ref *ref = data;

    g_hash_table_remove(by_key, ref->key);
    target_release(ref->target);
    g_free(ref->frame);
    g_free(ref->name);
    g_free(ref->key);
    g_free(ref);
}

static gboolean is_stale(void *name, void *value, void *user)
{
    const Ref *ref = value;

    return ref->target->gone || ref->target->document != ref->document;
}

void refs_sweep(void)
{
    if (!by_name) {
        by_name = g_hash_table_new_full(g_str_hash, g_str_equal, NULL, free_ref);
        by_key = g_hash_table_new(g_str_hash, g_str_equal);
    }
    g_hash_table_foreach_remove(by_name, is_stale, NULL);
    if (g_hash_table_size(by_name) > MAX_REFS)
        g_hash_table_remove_all(by_name);
}

json_t *refs_name(Target *target, const char *frame, int64_t node)
{
    g_autofree char *key =
        g_strdup_printf("%s %u %" G_GINT64_FORMAT, target->session, target->document, node);
    Ref *ref = g_hash_table_lookup(by_key, key);

    if (!ref) {
        ref = g_new(Ref, 1);
        *ref = (Ref){ .target = target_hold(target),
                      .document = target->document,
                      .frame = g_strdup(frame),
                      .name = g_strdup_printf("e%" G_GUINT64_FORMAT, ++last_number),
                      .key = g_steal_pointer(&key),
                      .node = node };
        g_hash_table_insert(by_name, ref->name, ref);
        g_hash_table_insert(by_key, ref->key, ref);
    }
    return json_string(ref->name);
}

static int refuse_stale(const char *name, struct failure *failure)
{
    return refuse(failure, 409, "stale_ref",
                  "no element has the ref \"%.40s\" now: read the page again and use a ref from it",
                  name);
}

static json_t *resolve(Target *target, const char *frame, int64_t node, int64_t deadline)
{
    int64_t world = target_world(target, frame, deadline);

    if (world == 0)
        return NULL;

    json_auto_t *resolved =
        target_ask(target, "DOM.resolveNode",
                   json_pack("{sI sI ss}", "backendNodeId", node, "executionContextId", world,
                             "objectGroup", OBJECT_GROUP),
                   deadline);
    return json_incref(DIG(resolved, "object", "objectId"));
}

void refs_release_objects(const Target *target)
{
    if (target)
        devtools_send(target->session, "Runtime.releaseObjectGroup",
                      json_pack("{ss}", "objectGroup", OBJECT_GROUP));
}

/* What find_spot yields, or NULL. */
static json_t *ask_spot(Target *target, const char *frame, int64_t node, int64_t deadline)
{
    json_auto_t *object = resolve(target, frame, node, deadline);

    if (!object)
        return NULL;
    json_decref(target_ask(target, "DOM.scrollIntoViewIfNeeded",
                           json_pack("{sO}", "objectId", object), deadline));

    json_auto_t *reply = target_ask(target, "Runtime.callFunctionOn",
                                    json_pack("{sO ss sb sb sb}", "objectId", object,
                                              "functionDeclaration", find_spot, "returnByValue",
                                              true, "awaitPromise", true, "silent", true),
                                    deadline);
    refs_release_objects(target);
    return json_incref(DIG(reply, "result", "value"));
}

/* Lent until the next wait. */
static const Ref *require(const char *name, struct failure *failure)
{
    g_autoptr(Tab) active = active_require(failure);

    if (!active)
        return NULL;
    refs_sweep();

    const Ref *ref = g_hash_table_lookup(by_name, name);
    if (ref && ref->target->tab == active)
        return ref;
    if (ref)
        failure_set(failure, 409, "stale_ref",
                    "%s is in another tab: switch to that tab, or read the page again", name);
    else
        refuse_stale(name, failure);
    return NULL;
}

json_t *refs_resolve(const char *name, Target **target, int64_t deadline, struct failure *failure)
{
    const Ref *ref = require(name, failure);

    if (!ref)
        return NULL;
    *target = target_hold(ref->target);

    g_autofree char *frame = g_strdup(ref->frame);
    unsigned document = ref->document;
    json_auto_t *object = resolve(*target, frame, ref->node, deadline);

    if (object && (*target)->document == document)
        return json_incref(object);
    if (!(*target)->gone && (!target_is_running(*target) || task_is_over(deadline)))
        target_refuse(*target, failure);
    else
        refuse_stale(name, failure);
    return NULL;
}

int refs_reach(const char *name, struct position *out, struct failure *failure)
{
    const Ref *ref = require(name, failure);
    int64_t deadline = clock_ms() + REACH_MS;

    if (!ref)
        return -EINVAL;

    g_autoptr(Target) target = target_hold(ref->target);
    g_autofree char *frame = g_strdup(ref->frame);
    unsigned document = ref->document;
    json_auto_t *spot = ask_spot(target, frame, ref->node, deadline);
    const char *problem = get_text(spot, "problem");
    struct view view;
    bool placed = spot && !problem && view_of_frame(target, frame, deadline, &view);

    if (!target->gone && !placed && (!target_is_running(target) || clock_ms() >= deadline))
        return target_refuse(target, failure);
    if (!spot || is(problem, "stale") || target->document != document)
        return refuse_stale(name, failure);
    if (is(problem, "covered"))
        return refuse(failure, 409, "ref_covered",
                      "%s is covered by %s: close that first, or click by x and y", name,
                      get_text(spot, "by") ?: "something");
    if (placed)
        *out = (struct position){ view.origin.x + json_number_value(DIG(spot, "x")) * view.zoom,
                                  view.origin.y + json_number_value(DIG(spot, "y")) * view.zoom };
    if (!placed || !view_shows(&view, *out))
        return refuse(failure, 409, "ref_hidden",
                      "%s is not shown: open what holds it. For an option of a drop-down list, "
                      "click the list, then type the option's text and Enter",
                      name);
    return 0;
}
