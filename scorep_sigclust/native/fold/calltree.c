#include "fold/calltree.h"

#include <stdlib.h>

void node_reset(Node *node)
{
    *node = (Node){.shortest = UINT64_MAX, .path = node->path, .flags = node->flags};
}

static void append_node(CallTree *tree, Label label, Hash path, uint32_t flags)
{
    RESERVE(tree->labels, tree->labels.count + 1);
    RESERVE(tree->gained, tree->labels.count + 2);
    *APPEND(tree->nodes) = (Node){.shortest = UINT64_MAX, .path = path, .flags = flags};
    *APPEND(tree->labels) = label;
}

void calltree_init(CallTree *tree)
{
    append_node(tree, (Label){.kind = LABEL_OFF, .region = NONE}, (Hash){0, 0}, 0);
}

void calltree_free(CallTree *tree)
{
    free(tree->nodes.items);
    free(tree->labels.items);
    free(tree->gained.items);
    map_free(&tree->children);
}

uint32_t calltree_node(CallTree *tree, const Tables *tables, Label label)
{
    /* Node numbers need 20 bits, so a node, a record type and a kind fit beside the parameter. */
    enum { EVENT_SHIFT = 4, ANCHOR_SHIFT = EVENT_SHIFT + 8 };
    uint64_t anchor = label.kind == LABEL_PARAMETER ? label.base : label.parent;
    uint64_t key = (uint64_t)label.key << 32 | anchor << ANCHOR_SHIFT | label.event << EVENT_SHIFT | label.kind;
    uint32_t node = map_get(&tree->children, key, label.value);
    if (node != NONE)
        return node;
    if (tree->nodes.count > MAX_CALL_PATHS)
        fail(FAILURE_LIMIT, "it has more than the limit of %d call paths", MAX_CALL_PATHS);

    /* Signatures see only regions: neither artificial nodes nor parameter values. */
    Hash path = tree->nodes.items[label.parent].path;
    uint32_t flags = 0;
    if (label.region != NONE) {
        path = hash_path(path, tables->regions.items[label.region].hash);
        flags = tables->regions.items[label.region].flags;
    }
    node = (uint32_t)tree->nodes.count;
    append_node(tree, label, path, flags);
    map_set(&tree->children, key, label.value, node);
    return node;
}

uint32_t calltree_child(CallTree *tree, const Tables *tables, uint32_t parent, LabelKind kind, uint64_t value)
{
    uint32_t region = kind == LABEL_REGION ? (uint32_t)value : NONE;
    return calltree_node(tree, tables, (Label){.parent = parent, .kind = kind, .region = region, .value = value});
}
