#include "clients/cli/commands/evidence/verification.h"

#include <fcntl.h>
#include <stdlib.h>
#include <string.h>

#include "clients/cli/client/client.h"
#include "clients/cli/client/home.h"
#include "common/fields.h"
#include "common/files/file.h"
#include "common/files/pem.h"
#include "keys/evidence/chain.h"
#include "keys/evidence/kept.h"
#include "keys/evidence/receipt.h"

enum {
    RECEIPT_VERSION = 1
};

/* A closed session's id stands for its kept record, or else for its receipt. */
static char *resolve(const char *given)
{
    g_autofree char *id = access(given, F_OK) < 0 ? home_closed_session(given) : NULL;

    if (!id)
        return g_strdup(given);

    g_autofree char *record_name = kept_path(id);
    g_autofree char *record = home_path(record_name);
    g_autofree char *receipt_name = g_strconcat("receipts/", id, ".json", NULL);
    return access(record, F_OK) == 0 ? g_steal_pointer(&record) : home_path(receipt_name);
}

static char *fetch_key(struct failure *failure)
{
    struct client *client = client_new(false, failure);
    g_autoptr(SoupMessage) message =
        client ? client_message(client, "GET", "/v1/signing-key") : NULL;
    GInputStream *body = client ? client_send(client, message, failure) : NULL;
    g_autoptr(GBytes) bytes = body ? client_read_bytes(body, failure) : NULL;

    g_clear_object(&body);
    client_free(client);
    return bytes ? g_strndup(g_bytes_get_data(bytes, NULL), g_bytes_get_size(bytes)) : NULL;
}

/* The key must not come from the file being checked. NULL, with `doubt` set, if there is none. */
static char *trusted_key(const char *file, struct verification *verification)
{
    g_autofree char *own = home_path(SIGNING_KEY_FILE);

    if (!file && home_is_remote()) {
        verification->key_source = g_strconcat("the daemon at ", getenv("MAYFLY_URL"), NULL);
        return fetch_key(&verification->doubt);
    }
    if (!file && access(own, F_OK) < 0) {
        failure_set(&verification->doubt, 400, "no_key",
                    "there is no key to trust here; give the public key of the host that ran the "
                    "session, from its /v1/signing-key, with --key FILE");
        return NULL;
    }
    verification->key_source = g_strdup(file ?: own);
    return pem_read_key(verification->key_source, &verification->doubt);
}

static int read_subject(struct verification *verification, struct failure *failure)
{
    bool is_piped = strcmp(verification->path, "-") == 0;

    verification->fd = is_piped ? -1 : open(verification->path, O_RDONLY | O_CLOEXEC | O_NOCTTY);
    if (verification->fd < 0 && strcmp(verification->path, "last") == 0)
        return refuse(failure, 404, "not_found",
                      home_is_remote()
                          ? "with MAYFLY_URL, give a file; `mayfly receipt ID` fetches it"
                          : "no session has closed yet; `mayfly ls` lists the open ones");
    if (verification->fd < 0 && !is_piped)
        return refuse(failure, 404, "unreadable", "cannot read %s: %s", verification->path,
                      strerror(errno));
    verification->is_record = check_chain(verification->fd, &verification->survey) == 0;
    if (verification->is_record)
        return 0;

    g_autofree char *text = file_read_text(verification->path, failure);
    json_auto_t *json = text ? json_loads(text, JSON_REJECT_DUPLICATES, NULL) : NULL;
    json_decref(verification->survey.receipt);
    /* The state folder's copy is wrapped. */
    verification->survey.receipt = json_incref(json_object_get(json, "payload") ? json : json_object_get(json, "receipt") ?: json);
    if (!json_object_get(verification->survey.receipt, "payload") &&
        !json_object_get(verification->survey.receipt, "signature"))
        return refuse(failure, 400, "not_evidence",
                      "%s is neither a receipt nor a kept record, or its start is damaged",
                      verification->path);
    return 0;
}

static void judge(struct verification *verification, const char *key)
{
    struct survey *survey = &verification->survey;

    if (!survey->receipt) {
        failure_set(&verification->doubt, 400, "cut",
                    "the record has no receipt: its end was cut, or its session is still open");
        return;
    }
    verification->payload = key ? receipt_verify(survey->receipt, key, &verification->doubt) : NULL;
    if (strcmp(verification->doubt.code, "altered") == 0) {
        check_add_problem(survey->problems, "altered", "%s", verification->doubt.message);
        return;
    }

    /* Even a receipt of unknown origin shows where a record was cut. */
    json_auto_t *claimed = receipt_peek(survey->receipt);
    if (claimed && verification->is_record)
        check_against_receipt(survey, claimed);
}

int verification_run(struct verification *verification, struct invocation *invocation,
                     struct failure *failure)
{
    const char *key_file = option_text(invocation, "key");

    verification->path = resolve(word(invocation, 0));

    int r = read_subject(verification, failure);
    if (r < 0)
        return r;

    g_autofree char *key = trusted_key(key_file, verification);
    if (!key && key_file) {
        *failure = verification->doubt;
        return -EIO;
    }
    verification->key_fingerprint = key ? receipt_key_fingerprint(key) : NULL;
    if (key && !verification->key_fingerprint)
        return refuse(failure, 400, "invalid_key", "%s holds no Ed25519 key in PEM",
                      verification->key_source);
    judge(verification, key);
    if (get_int(verification->payload, "version") > RECEIPT_VERSION ||
        get_int(verification->survey.header, "version") > CHAIN_VERSION)
        return refuse(failure, 400, "unknown_version", "%s needs a newer mayfly",
                      verification->path);
    return 0;
}

void verification_clear(struct verification *verification)
{
    g_free(verification->path);
    close_fd(&verification->fd);
    survey_clear(&verification->survey);
    g_free(verification->key_source);
    g_free(verification->key_fingerprint);
    json_decref(verification->payload);
}
