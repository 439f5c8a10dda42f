/* Letters between blocks. Those from one block to another arrive in order, and all before the next turn. */
#include "replay/replay.h"

static void send_to_block(Replay *replay, uint32_t block, const Letter *letter, const void *content)
{
    Bytes *outbox = &replay->outboxes.items[block];
    append_bytes(outbox, letter, sizeof *letter);
    if (letter->size)
        append_bytes(outbox, content, letter->size);
    replay->totals.mail_bytes += sizeof *letter + letter->size;
}

void send_letter(Replay *replay, uint32_t audience, Letter letter, const void *content, size_t size)
{
    if (audience == NONE)
        return;
    letter.block = replay->plan.block;
    letter.size = (uint32_t)size;
    if (!(audience & AUDIENCE_OF_GROUP)) {
        send_to_block(replay, audience, &letter, content);
        return;
    }
    const Group *group = &replay->groups.items[audience & ~AUDIENCE_OF_GROUP];
    for (uint32_t i = 0; i < group->block_count; i++)
        send_to_block(replay, replay->group_blocks.items[group->first_block + i], &letter, content);
}

/* Posts another block's end of a message, or its announcement of a signal. */
static void deliver_posting(Replay *replay, const Letter *letter, const uint8_t *content)
{
    Arrival posting;
    memcpy(&posting, content, sizeof posting);
    uint32_t arrival;
    if (letter->type == MAIL_POSTING) {
        uint32_t channel = find_channel(replay, letter->first, letter->second);
        arrival = match_in_channel(replay, channel, letter->flag);
        copy_posting(&replay->arrivals.items[arrival], &posting);
        drop_channel_if_unused(replay, channel);
    } else {
        uint32_t signal = find_signal(replay, letter->first, letter->second);
        arrival = announce(replay, signal, &posting, letter->detail);
    }
    hold_arrival(replay, arrival, 1); /* until its lanes have come */
    map_set(&replay->tickets, letter->block, letter->ticket, arrival);
}

static void deliver_lanes(Replay *replay, const Letter *letter, const uint8_t *content)
{
    uint32_t arrival = map_get(&replay->tickets, letter->block, letter->ticket);
    if (arrival == NONE)
        damage("a block of the replay has sent times for an unknown call");
    map_remove(&replay->tickets, letter->block, letter->ticket);
    memcpy(lanes_of(replay, arrival), content, replay->plan.lanes * sizeof(double));
    replay->arrivals.items[arrival].order = letter->first;
    wake_sleepers_of(replay, &replay->arrivals.items[arrival]);
    release_arrival(replay, arrival);
}

void replay_deliver(Replay *replay, const uint8_t *mail, size_t size)
{
    for (const uint8_t *end = mail + size; mail < end;) {
        Letter letter;
        size_t left = (size_t)(end - mail);
        if (left >= sizeof letter)
            memcpy(&letter, mail, sizeof letter);
        if (left < sizeof letter || left - sizeof letter < letter.size)
            damage("the mail between blocks of the replay was cut short");
        const uint8_t *content = mail + sizeof letter;
        mail = content + letter.size;
        switch ((MailType)letter.type) {
        case MAIL_POSTING:
        case MAIL_ANNOUNCEMENT:
            deliver_posting(replay, &letter, content);
            break;
        case MAIL_LANES:
            deliver_lanes(replay, &letter, content);
            break;
        case MAIL_ENTRY:
        case MAIL_SUMMARY:
        case MAIL_SUMMARY_LANES:
            deliver_to_meeting(replay, &letter, content);
            break;
        case MAIL_IN_STEP:
            note_in_step(replay, letter.ticket, letter.detail, letter.first);
            break;
        case MAIL_CAUSED:
        case MAIL_SETTLEMENT:
            deliver_wait(replay, &letter, content);
            break;
        }
    }
}
