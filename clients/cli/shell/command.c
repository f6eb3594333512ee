#include "clients/cli/shell/command.h"

#include <stdlib.h>
#include <string.h>

#include "clients/cli/shell/output.h"
#include "common/fields.h"
#include "common/text.h"

enum {
    SHORTEST_GUESSED_ID = 4
};

const struct option common_options[] = {
    { "json", NULL, "Print JSON" },
    { "help", NULL, "Show this help", 'h' },
    { NULL },
};

const struct option session_options[] = {
    { "session", "ID", "The session, where a word would be ambiguous", 's' },
    { NULL },
};

GPtrArray *command_options(const struct command *command)
{
    const struct option *tables[] = { command->options, common_options,
                                      command->traits & IN_SESSION ? session_options : NULL };
    GPtrArray *options = g_ptr_array_new();

    for (size_t i = 0; i < G_N_ELEMENTS(tables); i++)
        for (const struct option *option = tables[i]; option && option->name; option++)
            g_ptr_array_add(options, (void *)option);
    return options;
}

/* `typed` is "-x" or "--name". */
static const struct option *find_option(const struct command *command, const char *typed,
                                        struct failure *failure)
{
    g_autoptr(GPtrArray) options = command_options(command);
    g_autofree const char **names = g_new0(const char *, options->len + 1);

    for (guint i = 0; i < options->len; i++) {
        const struct option *option = options->pdata[i];

        if (typed[1] == '-' ? strcmp(typed + 2, option->name) == 0
                            : option->letter && typed[1] == option->letter && !typed[2])
            return option;
        names[i] = option->name;
    }

    const char *nearest = text_nearest(typed + strspn(typed, "-"), names);
    if (nearest)
        failure_set(failure, 400, "usage", "unknown option %s; did you mean --%s?", typed, nearest);
    else
        failure_set(failure, 400, "usage", "unknown option %s; put -- before a word that is none",
                    typed);
    return NULL;
}

/* Returns how many arguments the option took. */
static int take_option(struct invocation *invocation, char **arguments, bool *replaces_words,
                       struct failure *failure)
{
    const char *equals = strchr(arguments[0], '=');
    g_autofree char *typed = g_strndup(arguments[0], strcspn(arguments[0], "="));
    const struct option *option = find_option(invocation->command, typed, failure);

    if (!option)
        return -EINVAL;
    if (equals && !option->value)
        return misuse(failure, "--%s takes no value", option->name);

    const char *value = !option->value ? "" : equals ? equals + 1 : arguments[1];
    if (!value)
        return misuse(failure, "--%s needs a value: %s", option->name, option->value);
    if (!option_given(invocation, option->name))
        json_object_set_new(invocation->options, option->name, json_array());
    /* Unchecked, since a file's name need not be UTF-8. What is sent on is checked there. */
    json_array_append_new(option_list(invocation, option->name), json_string_nocheck(value));
    *replaces_words |= option->replaces_words;
    return option->value && !equals ? 2 : 1;
}

static bool is_option(const char *argument)
{
    return argument[0] == '-' && argument[1] != '\0' && !g_ascii_isdigit(argument[1]);
}

static bool is_hexadecimal(const char *text)
{
    return *text && text[strspn(text, "0123456789abcdef")] == '\0';
}

static bool looks_like_id(const char *text)
{
    return is_hexadecimal(text) && strlen(text) >= SHORTEST_GUESSED_ID;
}

/* The first word is an id if the others are enough, and it is either one too many or looks like
 * one. So `key a b` presses two keys, and `key 3fa9 b` one. */
static int count_words(struct invocation *invocation, bool replaced, bool first_is_literal,
                       struct failure *failure)
{
    const struct command *command = invocation->command;
    unsigned min = replaced ? 0 : command->min_words;
    unsigned max = replaced ? 0 : command->max_words;
    GPtrArray *words = invocation->words;

    if (command->traits & IN_SESSION && !invocation->session && !first_is_literal &&
        words->len > min &&
        (words->len > max ? max == 0 || is_hexadecimal(words->pdata[0])
                          : looks_like_id(words->pdata[0])))
        invocation->session = g_ptr_array_remove_index(words, 0);
    if (words->len < min)
        return misuse(failure, "too few arguments");
    if (words->len > max)
        return misuse(failure, "too many arguments; put quotes round text that has spaces");
    return 0;
}

int invocation_parse(struct invocation *invocation, char **arguments, struct failure *failure)
{
    unsigned traits = invocation->command->traits;
    bool literal = traits & UNPARSED && !g_strv_contains(NAMES("--help", "-h"), *arguments ?: "");
    bool first_is_literal = false;
    bool replaced = false;

    invocation->words = g_ptr_array_new_null_terminated(1, NULL, TRUE);
    invocation->options = json_object();
    for (int taken; *arguments; arguments += taken) {
        taken = 1;
        if (!literal && strcmp(*arguments, "--") == 0) {
            literal = true;
            first_is_literal = invocation->words->len == 0;
        } else if (!literal && is_option(*arguments)) {
            taken = take_option(invocation, arguments, &replaced, failure);
            if (taken < 0)
                return taken;
            invocation->json |= option_given(invocation, "json");
            invocation->session = option_text(invocation, "session") ?: invocation->session;
        } else if (!literal && traits & WORDS_END_OPTIONS && !invocation->session &&
                   is_hexadecimal(*arguments) &&
                   (looks_like_id(*arguments) || g_strcmp0(arguments[1], "--") == 0)) {
            invocation->session = *arguments;
        } else {
            literal |= (traits & WORDS_END_OPTIONS) != 0;
            g_ptr_array_add(invocation->words, *arguments);
        }
    }
    if (option_given(invocation, "help"))
        return 0;
    return count_words(invocation, replaced, first_is_literal, failure);
}

void invocation_clear(struct invocation *invocation)
{
    g_clear_pointer(&invocation->words, g_ptr_array_unref);
    json_decref(g_steal_pointer(&invocation->options));
}

void say_outcome(const struct invocation *invocation, const json_t *json, const char *format, ...)
{
    g_autofree char *text = TEXT_FORMAT(format);

    if (invocation->json)
        say_json(json);
    else
        say("%s", text);
}

const char *setting(const char *name)
{
    const char *value = getenv(name);

    return value && *value ? value : NULL;
}

const char *word(const struct invocation *invocation, unsigned index)
{
    return index < invocation->words->len ? invocation->words->pdata[index] : NULL;
}

json_t *option_list(const struct invocation *invocation, const char *name)
{
    return json_object_get(invocation->options, name);
}

bool option_given(const struct invocation *invocation, const char *name)
{
    return option_list(invocation, name) != NULL;
}

const char *option_text(const struct invocation *invocation, const char *name)
{
    json_t *values = option_list(invocation, name);

    return json_string_value(json_array_get(values, json_array_size(values) - 1));
}

int parse_integer(const char *text, const char *what, int64_t *out, struct failure *failure)
{
    if (!g_ascii_string_to_signed(text, 10, INT32_MIN, INT32_MAX, out, NULL))
        return misuse(failure, "%s must be a whole number, not \"%s\"", what, text);
    return 0;
}

int parse_duration(const char *text, const char *what, int64_t *out, struct failure *failure)
{
    static const char units[] = "smhd";
    static const int64_t seconds[] = { 1, 60, 3600, 86400 };
    const char *at = text;
    int64_t total = 0;

    do {
        size_t digits = strspn(at, G_CSET_DIGITS);
        /* A bare number is seconds; "1h30" could be either, so it is refused. */
        const char *unit = at[digits] ? strchr(units, at[digits]) : at == text ? units : NULL;

        if (digits == 0 || digits > 8 || !unit)
            return misuse(failure, "%s must be a time such as 90s, 15m or 1h30m, not \"%s\"", what,
                          text);
        total += g_ascii_strtoll(at, NULL, 10) * seconds[unit - units];
        at += digits + (at[digits] != '\0');
    } while (*at && total < INT32_MAX);
    *out = total;
    return 0;
}

int parse_pair(const char *text, const char *separators, const char *what, int64_t out[static 2],
               struct failure *failure)
{
    g_auto(GStrv) parts = g_strsplit_set(text, separators, -1);

    if (g_strv_length(parts) != 2 ||
        parse_integer(g_strstrip(parts[0]), what, &out[0], failure) < 0 ||
        parse_integer(g_strstrip(parts[1]), what, &out[1], failure) < 0)
        return misuse(failure, "%s must be two numbers, such as 1280%c800, not \"%s\"", what,
                      separators[0], text);
    return 0;
}

typedef int number_parser(const char *text, const char *what, int64_t *out,
                          struct failure *failure);

static int copy_number(const struct invocation *invocation, const char *name, number_parser *parse,
                       json_t *object, const char *field, struct failure *failure)
{
    g_autofree char *what = g_strconcat("--", name, NULL);
    int64_t number;

    if (!option_given(invocation, name))
        return 0;

    int r = parse(option_text(invocation, name), what, &number, failure);
    return r ?: json_object_set_new(object, field, json_integer(number));
}

int option_copy_integer(const struct invocation *invocation, const char *name, json_t *object,
                        const char *field, struct failure *failure)
{
    return copy_number(invocation, name, parse_integer, object, field, failure);
}

int option_copy_duration(const struct invocation *invocation, const char *name, json_t *object,
                         const char *field, struct failure *failure)
{
    return copy_number(invocation, name, parse_duration, object, field, failure);
}
