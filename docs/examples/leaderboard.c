/* Ranks a million players: sorts their records, and selects the top three and the quartiles. */
#include <fj.h>

#include <stdio.h>
#include <stdlib.h>

enum { PLAYER_COUNT = 1000000, TOP_COUNT = 3 };

typedef struct player {
    uint32_t id;
    uint16_t level;
    double score;
} player;

static int rank_players(player *players, uint32_t *top_indices, double *quartiles)
{
    /* Selection leaves the records as they are. */
    fj_array scores = FJ_FIELD(players, PLAYER_COUNT, score);
    int status = fj_top_k(scores, FJ_ARRAY(top_indices, TOP_COUNT), nullptr);
    if (!status)
        status = fj_quantiles(scores, (double[]){0.25, 0.5, 0.75}, 3, quartiles, nullptr);

    /* Sorts are stable, so sorting by the secondary key first orders by both. */
    if (!status)
        status = fj_sort_records(players, sizeof *players, FJ_FIELD(players, PLAYER_COUNT, level),
                                 nullptr);
    if (!status)
        status = fj_sort_records(players, sizeof *players, scores, FJ_OPTS(.flags = FJ_DESCENDING));
    return status;
}

static bool is_ranked(const player *players)
{
    for (const player *p = players + 1; p < players + PLAYER_COUNT; p++)
        if (p[-1].score < p->score || (p[-1].score == p->score && p[-1].level > p->level))
            return false;
    return true;
}

int main(void)
{
    player *players = malloc(PLAYER_COUNT * sizeof *players);
    if (!players)
        return EXIT_FAILURE;
    /* Each score from 0 to 9,999 is held by a hundred players. */
    for (uint32_t id = 0; id < PLAYER_COUNT; id++)
        players[id] = (player){id, (uint16_t)(id % 97), id % 10000 * 7919 % 10000};

    uint32_t top_indices[TOP_COUNT];
    double quartiles[3];
    bool is_correct = rank_players(players, top_indices, quartiles) == FJ_OK;
    if (is_correct) {
        printf("first to reach the top score: players %u, %u and %u\n", top_indices[0],
               top_indices[1], top_indices[2]);
        printf("quartiles: %g, %g, %g\n", quartiles[0], quartiles[1], quartiles[2]);
        is_correct =
            is_ranked(players) && quartiles[1] == 4999.5 && top_indices[0] * 7919 % 10000 == 9999;
    } else {
        fprintf(stderr, "%s\n", fj_last_error());
    }
    free(players);
    return is_correct ? EXIT_SUCCESS : EXIT_FAILURE;
}
