#include "credence/apps/report/page.h"

#include <algorithm>
#include <utility>

#include <fmt/format.h>

#include "credence/datasets/readers/png.h"

namespace credence::apps {
namespace {

constexpr std::string_view kStyle = R"(
body { font: 15px/1.5 system-ui, Helvetica, Arial, sans-serif; color: #1f2328; background: white; max-width: 1150px;
       margin: 0 auto; padding: 16px 16px 48px; overflow-wrap: anywhere }
h1 { font-size: 24px; margin: 8px 0 0 }
h2 { font-size: 18px; margin: 32px 0 0; padding-top: 12px; border-top: 1px solid #d1d9e0 }
p, figcaption { color: #59636e; margin: 4px 0 12px; max-width: 75ch }
ul { list-style: none; padding: 0; margin: 0 }
li { padding: 6px 12px; margin: 4px 0; border-left: 4px solid #1a7f37; background: #f1faf3 }
li.warning { border-color: #d1242f; background: #fff2f1 }
.plots { display: flex; flex-wrap: wrap; gap: 0 8px }
.plots > svg { max-width: 100%; height: auto }
.wide, pre { overflow-x: auto }
pre { font-size: 13px; background: #f6f8fa; padding: 12px }
table { border-collapse: collapse; font-variant-numeric: tabular-nums }
th, td { padding: 3px 10px; text-align: right; white-space: nowrap; border-bottom: 1px solid #eaeef2 }
th:first-child, td:first-child { text-align: left; padding-left: 0; white-space: normal; overflow-wrap: normal }
.bars { display: grid; grid-template-columns: fit-content(35%) minmax(80px, 420px) fit-content(35%); gap: 2px 12px;
        align-items: center; font-size: 13px }
@media (max-width: 600px) { .bars { grid-template-columns: 1fr 1fr 1fr; gap: 6px 8px } }
figure { display: inline-block; vertical-align: top; margin: 0 16px 0 0; width: 360px; max-width: 100% }
img { width: 100%; image-rendering: pixelated }
)";

}  // namespace

void Page::warn(std::string_view sentence) {
  warnings_ += fmt::format("<li class='warning'><b>Look:</b> {}</li>\n", as_text(sentence));
}
void Page::reject(std::string_view sentence) {
  const std::string others = std::exchange(warnings_, {});
  warn(sentence);
  warnings_ += others;
  is_rejected_ = true;
}
void Page::assure(std::string_view sentence) {
  assurances_ += fmt::format("<li>{}</li>\n", as_text(sentence));
}

void Page::section(std::string_view title, std::string_view explanation) {
  body_ += fmt::format("<h2>{}</h2>\n<p>{}</p>\n", as_text(title), as_text(explanation));
}

void Page::plots(const std::vector<Plot>& plots) {
  body_ += "<div class='plots'>\n";
  for (const Plot& plot : plots) body_ += figure({plot});
  body_ += "</div>\n";
}

void Page::table(const std::vector<std::vector<std::string>>& rows) {
  body_ += "<div class='wide'><table>\n";
  for (const std::vector<std::string>& row : rows) {
    body_ += "<tr>";
    for (const std::string& cell : row)
      body_ += fmt::format("<{0}>{1}</{0}>", &row == rows.data() ? "th" : "td", as_text(cell));
    body_ += "</tr>\n";
  }
  body_ += "</table></div>\n";
}

void Page::picture(std::string_view png, std::string_view caption) {
  body_ += fmt::format("<figure><img alt='{1}' src='{0}'><figcaption>{1}</figcaption></figure>\n",
                       png_data_url(png), as_text(caption));
}

void Page::preformatted(std::string_view text) { body_ += fmt::format("<pre>{}</pre>\n", as_text(text)); }

void Page::bars(const std::vector<Bar>& bars) {
  double least = 0, most = 1e-12;
  for (const Bar& bar : bars) {
    least = std::min(least, bar.low);
    most = std::max(most, bar.high);
  }
  const auto place = [&](double value) {
    return fmt::format("{:.1f}%", 2 + 96 * (value - least) / (most - least));
  };
  body_ += "<div class='bars'>\n";
  for (const Bar& bar : bars) {
    body_ += fmt::format(
        "<span>{0}</span><svg width='100%' height='20'><line x1='{1}' x2='{1}' y2='20' stroke='#d1d9e0'/>"
        "<line x1='{2}' x2='{3}' y1='10' y2='10' stroke='{5}' stroke-width='3' opacity='.5'/>"
        "<circle cx='{4}' cy='10' r='4' fill='{5}'/></svg><span>{6}</span>\n",
        as_text(bar.name), place(0), place(bar.low), place(bar.high), place(bar.value),
        bar.low > 0 || bar.high < 0 ? kBlue : kGrey, as_text(bar.figure));
  }
  body_ += "</div>\n";
}

std::string Page::html(std::string_view title, std::string_view subtitle) const {
  return fmt::format(
      "<!doctype html>\n<html lang='en'>\n<meta charset='utf-8'>\n<meta name='viewport' "
      "content='width=device-width'>\n"
      "<meta http-equiv='Content-Security-Policy' content=\"default-src 'none'; style-src 'unsafe-inline'; "
      "img-src data:\">\n"
      "<title>{0}</title>\n<style>{1}</style>\n<h1>{0}</h1>\n<p>{2}</p>\n<ul>\n{3}{4}</ul>\n{5}</html>\n",
      as_text(title), kStyle, as_text(subtitle), warnings_, is_rejected_ ? "" : assurances_, body_);
}

}  // namespace credence::apps
