// Each feature on inputs that it was not tuned to, worst first. Arguments choose: cpu or gpu; small, large or huge; and
// features. INPUT, in the environment, keeps the inputs whose names contain it.
#include "survey.h"

namespace {

constexpr double WORST_ALLOWED = 3;

const std::pair<const char *, void (*)(Survey &)> FEATURES[] = {
    {"cells", survey_cells},          {"neighbors", survey_neighbors}, {"hilbert", survey_hilbert},
    {"partition", survey_partition},  {"sort", survey_sorts},          {"segments", survey_segments},
    {"apply", survey_apply},          {"lists", survey_lists},         {"pointers", survey_pointer_lists},
    {"structures", survey_structures}};
const std::pair<const char *, std::vector<uint64_t>> SIZES[] = {
    {"small", {10, 1'000, 100'000}}, {"large", {LARGE}}, {"huge", {10 * LARGE}}};
const std::pair<const char *, bool> BACK_ENDS[] = {{"cpu", true}, {"gpu", false}};

// Those of the choices that the command line names, or else the first `by_default`.
template <class T, size_t N>
std::vector<T> chosen(int argc, char **argv, const std::pair<const char *, T> (&choices)[N], size_t by_default = N) {
    std::vector<T> named, usual;
    for (const auto &[name, choice] : choices) {
        if (argc > 1 && is_wanted(argc, argv, name)) named.push_back(choice);
        if (usual.size() < by_default) usual.push_back(choice);
    }
    return named.empty() ? usual : named;
}

// Those rows whose `badness` is positive.
void print_worst_first(const char *title, std::vector<Row> rows, double (*badness)(const Row &)) {
    std::stable_sort(rows.begin(), rows.end(), [&](auto &a, auto &b) { return badness(a) > badness(b); });
    printf("\n%-50s %9s %11s %11s %11s %8s %9s\n", title, "count", "first, us", "warm, us", "baseline", "ratio",
           "per byte");
    for (const Row &row : rows) {
        if (badness(row) <= 0) break;
        printf("%-50s %9llu %11.2f %11.2f ", row.name.c_str(), (unsigned long long)row.count, row.first_us,
               row.warm_us);
        row.baseline_us ? printf("%11.2f %7.2fx", row.baseline_us, row.baseline_us / row.warm_us) : printf("%20s", "");
        printf(" %8.2fx%s\n", row.against_headline, badness(row) > 1 ? " MISSED" : "");
    }
}

}  // namespace

int main(int argc, char **argv) {
    const char *only = getenv("INPUT");
    std::vector<Row> rows;
    print_cpu();
    for (bool is_cpu : chosen(argc, argv, BACK_ENDS)) {
        cellfold_context *context;
        if (is_cpu ? cellfold_context_create_cpu(1, &context) : cellfold_context_create_cuda(0, nullptr, &context)) {
            printf("skipped a back end: %s\n", cellfold_last_error());
            continue;
        }
        for (const auto &counts : chosen(argc, argv, SIZES, 2)) {
            for (uint64_t count : counts) {
                Survey survey = {context, is_cpu, count, only ? only : "", rows};
                for (auto feature : chosen(argc, argv, FEATURES)) feature(survey);
            }
        }
        cellfold_context_destroy(context);
    }
    print_worst_first("By ratio to the baseline", rows,
                      [](const Row &row) { return row.baseline_us ? row.warm_us / row.baseline_us : 0; });
    print_worst_first("Large cases, by time per byte", rows,
                      [](const Row &row) { return row.count >= LARGE ? row.against_headline / WORST_ALLOWED : 0; });
}
