#include "credence/datasets/timeline.h"

#include <algorithm>
#include <array>
#include <charconv>
#include <chrono>
#include <cmath>
#include <exception>
#include <iterator>
#include <optional>
#include <span>
#include <stdexcept>
#include <string_view>
#include <utility>

#include <fmt/format.h>
#include <fmt/ranges.h>

namespace credence {
namespace {

using namespace std::string_view_literals;
using TimeColumns = std::vector<const Column*>;

constexpr double kSecondsPerMonth = kSecondsPerYear / 12;
constexpr double kMaxTimelineSteps = 1e15;                     // A double still counts these exactly.
constexpr std::array kDateFormats{"ymd"sv, "dmy"sv, "mdy"sv};  // In the order of `DateOrder`.
constexpr std::array kDateFormatNames{"year first"sv, "day first"sv, "month first"sv};
constexpr std::array kDatePartNames{"year"sv, "month"sv, "day"sv, "hour"sv, "minute"sv, "second"sv};
constexpr std::array kTimeWords{"time"sv,  "timestamp"sv, "timestep"sv, "t"sv,    "date"sv,   "datetime"sv,
                                "step"sv,  "period"sv,    "epoch"sv,    "year"sv, "yr"sv,     "quarter"sv,
                                "month"sv, "week"sv,      "day"sv,      "hour"sv, "minute"sv, "second"sv};
constexpr std::array kRowWords{"no"sv,  "nr"sv,       "n"sv,      "index"sv, "idx"sv,
                               "row"sv, "rownames"sv, "sample"sv, "frame"sv};

// The position of `text`, or the size of `words`.
std::size_t word_position(std::span<const std::string_view> words, std::string_view text) {
  return std::ranges::find(words, text) - words.begin();
}

// Whether a name such as "Time (s)" or "row_no" has one of the words, or its plural.
bool name_has(const Column& column, std::span<const std::string_view> words) {
  std::string name = fmt::format(" {} ", fold(column.name));
  std::ranges::replace_if(name, [](char c) { return c < 'a' || c > 'z'; }, ' ');
  return std::ranges::any_of(words, [&](std::string_view word) {
    return name.find(fmt::format(" {} ", word)) != std::string::npos ||
           name.find(fmt::format(" {}s ", word)) != std::string::npos;
  });
}

std::vector<double> filled_cells(const Column& column) {
  std::vector<double> values;
  std::ranges::copy_if(column.values, std::back_inserter(values), [](double x) { return !std::isnan(x); });
  return values;
}

// Weekdays since Monday 29 December 1969, or nothing at a weekend.
std::optional<double> weekday_count(double time) {
  const double days = std::floor(time / kSecondsPerDay) + 3;
  const double weeks = std::floor(days / 7);
  return days - 7 * weeks < 5 ? std::optional(days - 2 * weeks) : std::nullopt;
}

// Reads the times of a batch, which comes after `rows_above` rows.
class TimeCells {
 public:
  TimeCells(const Timeline& timeline, const Table& batch, std::int64_t rows_above = 0)
      : timeline_(&timeline), batch_(&batch), rows_above_(rows_above) {
    for (const std::string& name : timeline.columns) {
      columns_.push_back(&batch.columns[resolve_column(batch.names(), name, batch.source)]);
    }
  }

  [[nodiscard]] std::vector<Moment> read() const {
    const std::size_t order = word_position(kDateFormats, timeline_->format);
    std::vector<Moment> moments(batch_->rows());
    for (std::int64_t row = 0; row < std::ssize(moments); ++row) {
      if (std::ranges::any_of(columns_,
                              [&](const Column* column) { return std::isnan(column->values[row]); })) {
        refuse(row, "is missing; fill it in, or remove the row");
      }
      if (columns_.empty()) {
        moments[row].seconds = static_cast<double>(rows_above_ + row);
      } else if (order < kDateFormats.size()) {
        moments[row] = date(row, order);
      } else {
        moments[row].seconds = columns_.size() == 1 ? number(0, row) : parts(row);
      }
    }
    return moments;
  }

  [[noreturn]] void refuse(std::int64_t row, std::string_view problem) const {
    std::vector<std::string> cells;
    for (const Column* column : columns_) cells.push_back(text(*column, row));
    throw std::invalid_argument(fmt::format(
        "{}, row {}: the time '{}' in column{} '{}' {}", batch_->source, rows_above_ + row + 1,
        fmt::join(cells, " "), cells.size() > 1 ? "s" : "", fmt::join(timeline_->columns, "', '"), problem));
  }

 private:
  static std::string text(const Column& column, std::int64_t row) {
    const double value = column.values[row];
    if (std::isnan(value)) return "?";
    return column.kind == ColumnKind::number ? fmt::to_string(value)
                                             : column.levels.at(static_cast<std::size_t>(value));
  }

  [[nodiscard]] double number(std::size_t position, std::int64_t row) const {
    if (columns_[position]->kind == ColumnKind::number) return columns_[position]->values[row];
    const std::string cell = fold(text(*columns_[position], row));
    if (const auto month = parse_month(cell); month && position == 1 && timeline_->format == "parts")
      return *month;
    double value = 0;
    const auto [end, error] = std::from_chars(cell.data(), cell.data() + cell.size(), value);
    if (error != std::errc{} || end != cell.data() + cell.size()) refuse_spelling(row);
    return value;
  }

  [[nodiscard]] Moment date(std::int64_t row, std::size_t order) const {
    const auto day = parse_date(text(*columns_[0], row), static_cast<DateOrder>(order));
    if (!day) refuse_spelling(row);
    if (columns_.size() == 1) return *day;
    // The second column replaces any time of day that the first has.
    const double midnight = std::floor(day->local() / kSecondsPerDay) * kSecondsPerDay;
    if (columns_[1]->kind == ColumnKind::category) {
      if (const auto time = parse_time_of_day(text(*columns_[1], row)))
        return {midnight + time->seconds, time->offset};
    }
    const double hour = number(1, row);
    if (!(hour >= 0 && hour <= 24)) refuse_spelling(row);
    return {midnight + hour * kSecondsPerHour};
  }

  [[nodiscard]] double parts(std::int64_t row) const {
    constexpr std::array kLargest{9999, 12, 31, 24, 59, 60};
    std::array part{0, 1, 1, 0, 0, 0};
    for (std::size_t i = 0; i < columns_.size(); ++i) {
      const double value = number(i, row);
      if (!(value >= 0 && value <= kLargest[i]) || value != std::floor(value)) refuse_spelling(row);
      part[i] = static_cast<int>(value);
    }
    if (columns_.size() == 2 && fold(timeline_->columns[1]) == "quarter") part[1] = 3 * part[1] - 2;
    const auto day = start_of_day(part[0], part[1], part[2]);
    if (!day) refuse_spelling(row);
    return *day + part[3] * kSecondsPerHour + part[4] * 60 + part[5];
  }

  [[noreturn]] void refuse_spelling(std::int64_t row) const {
    const std::size_t order = word_position(kDateFormats, timeline_->format);
    const std::string expected =
        order < kDateFormats.size() ? fmt::format("a date written {}", kDateFormatNames[order])
        : columns_.size() == 1
            ? "a number"
            : fmt::format("{}", fmt::join(std::span(kDatePartNames).first(columns_.size()), ", "));
    refuse(row,
           fmt::format("cannot be read as {}; correct it, or train with other columns in --time", expected));
  }

  const Timeline* timeline_;
  const Table* batch_;
  std::int64_t rows_above_;
  TimeColumns columns_;
};

// The median of the gaps near the lower quartile: missing rows do not lengthen it, nor jitter shorten it.
double usual_gap(std::span<const double> times) {
  std::vector<double> gaps;
  for (std::size_t i = 1; i < times.size(); ++i) {
    if (times[i] != times[i - 1]) gaps.push_back(std::abs(times[i] - times[i - 1]));
  }
  if (gaps.empty()) return 1;
  std::ranges::sort(gaps);
  const auto near = std::ranges::lower_bound(gaps, 1.5 * gaps[gaps.size() / 4]) - gaps.begin();
  return gaps[near / 2];
}

Timeline with_step(Timeline timeline, const Table& table) {
  const std::vector<Moment> moments = TimeCells(timeline, table).read();
  std::vector<double> times(moments.size());
  std::ranges::transform(moments, times.begin(), &Moment::seconds);
  timeline.step = usual_gap(times);
  if (timeline.format == "number") return timeline;
  timeline.unit = "second";
  const double days = timeline.step / kSecondsPerDay;
  // Dates four weeks apart drift through the month, whereas its first or last working day does not.
  const auto in_step_with_months = [&](double time) {
    return std::abs(std::remainder(time - times.front(), kSecondsPerMonth)) < 6 * kSecondsPerDay;
  };
  const auto on_weekday = [](Moment moment) { return weekday_count(moment.local()).has_value(); };
  if (days > 27 && 10 * std::ranges::count_if(times, in_step_with_months) >= 9 * std::ssize(times)) {
    timeline.unit = "month";
    timeline.step = std::round(timeline.step / kSecondsPerMonth);
  } else if (std::abs(days - 1) < 0.1 && times.back() - times.front() > 6 * kSecondsPerDay &&
             std::ranges::all_of(moments, on_weekday)) {
    timeline.unit = "weekday";
    timeline.step = 1;
  }
  return timeline;
}

// Numbers such as 20040310 are dates too.
bool holds_dates(const Column& column) {
  if (column.kind == ColumnKind::category) return looks_like_dates(column.levels);
  const std::vector<double> values = filled_cells(column);
  return !values.empty() && std::ranges::all_of(values, [](double x) {
    return x >= 1e5 && x == std::floor(x) && parse_date(fmt::to_string(x), DateOrder::year_first);
  });
}

// The formats in which these columns might be read. If no order fits, the best one finds the bad cell.
std::vector<std::string_view> possible_formats(const TimeColumns& columns) {
  const Column& first = *columns.front();
  if (columns.size() > 2) return {"parts"};
  if (!holds_dates(first)) {
    return {columns.size() == 2 ? "parts" : first.kind == ColumnKind::number ? "number" : "ymd"};
  }
  std::vector<std::string_view> formats;
  for (const DateOrder order : date_orders(first.levels))
    formats.push_back(kDateFormats[static_cast<int>(order)]);
  if (!formats.empty()) return formats;
  return {std::ranges::max(kDateFormats, {}, [&](std::string_view format) {
    const auto order = static_cast<DateOrder>(word_position(kDateFormats, format));
    return std::ranges::count_if(first.levels,
                                 [&](const auto& cell) { return parse_date(cell, order).has_value(); });
  })};
}

// Of several readings of the dates, the right one is in order and leaves few steps without a row.
Timeline fit_time_columns(const Table& table, const TimeColumns& columns) {
  std::vector<std::string> names;
  for (const Column* column : columns) names.push_back(column->name);
  std::vector<Timeline> rising;
  std::vector<Timeline> even;
  std::exception_ptr failure;
  for (const std::string_view format : possible_formats(columns)) {
    try {
      const Timeline timeline = with_step({names, std::string(format)}, table);
      const std::vector<Tick> ticks = Stepper(timeline).place(table);
      rising.push_back(timeline);
      if (ticks.empty() || ticks.back().step < 2 * table.rows()) even.push_back(timeline);
    } catch (const std::invalid_argument&) {
      if (!failure) failure = std::current_exception();
    }
  }
  if (rising.empty()) std::rethrow_exception(failure);
  if (rising.size() == 1) return rising.front();
  if (even.size() == 1) return even.front();
  throw std::invalid_argument(fmt::format(
      "{}: the dates in column '{}' are ambiguous, as they can be read {} or {}; save them as 2004-03-10",
      table.source, names.front(), kDateFormatNames[word_position(kDateFormats, rising[0].format)],
      kDateFormatNames[word_position(kDateFormats, rising[1].format)]));
}

bool holds_times_of_day(const Column& column) {
  return !column.levels.empty() && parse_time_of_day(column.levels.front());
}

// Each date column with what gives its time of day, and then the columns named year, month and so on.
std::vector<TimeColumns> calendar_candidates(const TimeColumns& columns) {
  std::vector<TimeColumns> candidates;
  for (const Column* date : columns) {
    if ((date->kind == ColumnKind::number && !name_has(*date, kTimeWords)) || !holds_dates(*date)) continue;
    const bool repeats = std::ranges::adjacent_find(date->values) != date->values.end();
    for (const Column* clock : columns) {
      if (clock == date) continue;
      const std::string name = fold(clock->name);
      // Beside dates that differ already, a time of day may be a measurement, such as the sunrise.
      if (holds_times_of_day(*clock) ? repeats || name == "time"
                                     : repeats && (name == "hour" || name == "hr")) {
        candidates.push_back({date, clock});
      }
    }
    candidates.push_back({date});
  }
  TimeColumns parts;
  for (const std::string_view name : kDatePartNames) {
    const auto part =
        std::ranges::find(columns, name, [](const Column* column) { return fold(column->name); });
    if (part == columns.end()) break;
    parts.push_back(*part);
  }
  if (parts.size() >= 2) candidates.push_back(parts);
  return candidates;
}

// Falling numbers count too, so that a newest-first file is refused rather than learnt backwards.
bool on_even_grid(const Column& column) {
  const std::vector<double> values = filled_cells(column);
  if (column.kind != ColumnKind::number || values.size() < 2) return false;
  const double step = std::copysign(usual_gap(values), values[1] - values[0]);
  return std::ranges::adjacent_find(values, [&](double a, double b) {
           const double steps = (b - a) / step;
           return steps < 0.5 || std::abs(steps - std::round(steps)) > 0.25;
         }) == values.end();
}

Timeline detect_timeline(const Table& table, const TimeColumns& columns) {
  std::exception_ptr failure;
  for (const TimeColumns& candidate : calendar_candidates(columns)) {
    try {
      return fit_time_columns(table, candidate);
    } catch (const std::invalid_argument&) {
      if (!failure) failure = std::current_exception();
    }
  }
  // Row numbers must not hide dates that are out of order.
  if (failure) std::rethrow_exception(failure);
  for (const auto words : {std::span<const std::string_view>(kTimeWords), {kRowWords}}) {
    for (const Column* column : columns) {
      if (name_has(*column, words) && on_even_grid(*column)) return fit_time_columns(table, {column});
    }
  }
  return {};
}

}  // namespace

Timeline Timeline::fit(const Table& table, const std::vector<std::string>& named,
                       const std::vector<std::string>& targets) {
  const auto is_target = [&](const Column& column) { return std::ranges::count(targets, column.name) > 0; };
  TimeColumns columns;
  if (named.empty()) {
    for (const Column& column : table.columns) {
      const bool filled = std::ranges::any_of(column.values, [](double x) { return !std::isnan(x); });
      if (filled && !is_target(column)) columns.push_back(&column);
    }
    return detect_timeline(table, columns);
  }
  for (const std::string& reference : named) {
    const Column& column = table.columns[resolve_column(table.names(), reference, table.source)];
    if (is_target(column) || std::ranges::count(columns, &column) > 0 ||
        columns.size() == kDatePartNames.size()) {
      throw std::invalid_argument(
          fmt::format("{}: column '{}' cannot be in --time, which takes up to six different "
                      "columns that are not targets; leave it out",
                      table.source, column.name));
    }
    columns.push_back(&column);
  }
  // What the columns are named or hold outranks the order in which they were listed.
  const auto part = [](const Column* column) { return word_position(kDatePartNames, fold(column->name)); };
  if (part(std::ranges::max(columns, {}, part)) < columns.size()) std::ranges::sort(columns, {}, part);
  if (columns.size() == 2 && !holds_dates(*columns[0]) && holds_dates(*columns[1]))
    std::swap(columns[0], columns[1]);
  return fit_time_columns(table, columns);
}

void Timeline::validate() const {
  const std::size_t count = columns.size();
  const bool dated = word_position(kDateFormats, format) < kDateFormats.size()
                         ? count == 1 || count == 2
                         : format == "parts" && count >= 2 && count <= kDatePartNames.size();
  const bool plain = (format == "rows" && count == 0 && step == 1) || (format == "number" && count == 1);
  const bool known = dated ? unit == "second" || unit == "weekday" || unit == "month" : plain && unit.empty();
  if (!known || !(step > 0) || std::isinf(step)) {
    throw std::invalid_argument(
        fmt::format("a timeline cannot have the format '{}' with {} columns, the unit '{}' and the step {}",
                    format, count, unit, step));
  }
}

std::string Timeline::step_name() const {
  const auto counted = [](double count, std::string_view name) {
    return fmt::format("{:g} {}{}", count, name, count == 1 ? "" : "s");
  };
  if (!has_dates()) return columns.empty() ? "1 row" : fmt::format("{:g}", step);
  if (unit != "second") return counted(step, unit);
  for (const auto& [seconds, name] :
       {std::pair{kSecondsPerDay, "day"}, {kSecondsPerHour, "hour"}, {60, "minute"}}) {
    if (std::fmod(step, seconds) == 0) return counted(step / seconds, name);
  }
  return counted(step, unit);
}

double Timeline::step_seconds() const {
  return step * (unit == "month" ? kSecondsPerMonth : unit == "weekday" ? kSecondsPerDay : 1);
}

double Timeline::later(double time, double steps) const {
  if (unit == "month") {
    // Months of equal length give each January the same place in the year.
    const std::chrono::year_month_day date(
        std::chrono::sys_days(std::chrono::days(std::lround(std::floor(time / kSecondsPerDay)))));
    const double months =
        12.0 * (static_cast<int>(date.year()) - 1970) + static_cast<unsigned>(date.month()) - 1;
    return (months + steps * step) * kSecondsPerMonth;
  }
  if (unit != "weekday") return time + steps * step;
  const double weekdays = weekday_count(time).value_or(0) + steps * step;
  return (weekdays + 2 * std::floor(weekdays / 5) - 3) * kSecondsPerDay;
}

Stepper::Stepper(Timeline timeline) : timeline_(std::move(timeline)) { timeline_.validate(); }

std::vector<Tick> Stepper::place(const Table& batch) {
  const TimeCells cells(timeline_, batch, rows_);
  const bool weekdays = timeline_.unit == "weekday";
  const double length = weekdays ? timeline_.step : timeline_.step_seconds();
  std::vector<Tick> ticks;
  ticks.reserve(batch.rows());
  for (const Moment now : cells.read()) {
    const std::int64_t row = std::ssize(ticks);
    const auto position = weekdays ? weekday_count(now.local()) : now.seconds;
    if (!position) cells.refuse(row, "is at a weekend, but the model counts in weekdays; remove the row");
    const double gap = *position - last_;
    double steps = step_ < 0 ? 1 : std::round(gap / length);
    if (steps < 1 && clocks_go_back(now, gap)) steps = 1;
    if (steps < 1 && gap < 0) {
      cells.refuse(
          row,
          "is earlier than the row above; sort the rows by time, oldest first, with one series in a file");
    }
    if (steps < 1) {
      cells.refuse(
          row, fmt::format("{} the row above, as if the file held several series; keep one row for each "
                           "time, or name all of the time's columns in --time",
                           gap == 0 ? "repeats"
                                    : fmt::format("falls in the same step of {} as", timeline_.step_name())));
    }
    if (!(static_cast<double>(step_) + steps < kMaxTimelineSteps))
      cells.refuse(row, "is too far from the first row; correct it");
    step_ += static_cast<std::int64_t>(steps);
    last_ = *position;
    ticks.push_back({step_, now.local()});
  }
  rows_ += batch.rows();
  return ticks;
}

// The end of summer time repeats an hour of the night, once a year.
bool Stepper::clocks_go_back(Moment now, double gap) {
  const double hours_from_two = std::remainder(now.local() / kSecondsPerHour - 2, 24);
  if (timeline_.unit != "second" || timeline_.step > 1.1 * kSecondsPerHour ||
      std::abs(hours_from_two) > 3.5 || std::round((gap + kSecondsPerHour) / timeline_.step) != 1 ||
      now.seconds - went_back_ < kSecondsPerYear / 2) {
    return false;
  }
  went_back_ = now.seconds;
  return true;
}

bool only_counts_up(const Column& column) {
  const std::vector<double> values = filled_cells(column);
  if (values.size() < 2 || !std::ranges::is_sorted(values)) return false;
  if (column.kind == ColumnKind::category) return looks_like_dates(column.levels);
  // A running total or a switch that stays on never falls either, but it tells something.
  const bool whole = std::ranges::all_of(values, [](double x) { return x == std::floor(x); });
  return name_has(column, kTimeWords) || (whole && usual_gap(values) == 1 && on_even_grid(column));
}

}  // namespace credence
