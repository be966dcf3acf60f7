#include "outputs/top/top.hpp"

#include <algorithm>

#include "model/format.hpp"
#include "os/clock.hpp"
#include "outputs/files/output_file.hpp"
#include "outputs/top/terminal.hpp"

namespace rv::top {
namespace {

using Key = Terminal::Key;

// The part of a page that fits between its title and the last row.
class Viewport {
 public:
  std::vector<std::string> rows_of(Page page, const Screen& screen) {
    constexpr std::size_t kFewestRowsWithFooter = 6;
    const bool has_footer = screen.rows >= kFewestRowsWithFooter;
    height_ = static_cast<int>(screen.rows) - (has_footer ? 2 : 1);
    Lines& body = page.body;
    if (std::ssize(body) < height_) body.emplace(body.begin());
    if (std::ssize(body) > height_)
      std::erase_if(body, [](const Line& line) { return line.width() == 0; });
    last_top_ = std::max(static_cast<int>(body.size()) - height_, 0);
    top_ = std::min(top_, last_top_);

    std::vector<std::string> texts{page.title.text(screen)};
    for (int row = top_; row < top_ + height_; ++row)
      texts.push_back(row < std::ssize(body) ? body[row].text(screen) : "");
    if (!has_footer) return texts;
    const std::string keys =
        last_top_ == 0 ? "q quits"
                       : format("{}/{}, arrows scroll, q quits", top_ + height_, body.size());
    texts.push_back(
        left_and_right(page.caption, Style::Faint, keys, Style::Faint, screen).text(screen));
    return texts;
  }

  void scroll(Key key) {
    if (key == Key::Up) --top_;
    if (key == Key::Down) ++top_;
    if (key == Key::PageUp) top_ -= height_;
    if (key == Key::PageDown) top_ += height_;
    if (key == Key::Home) top_ = 0;
    if (key == Key::End) top_ = last_top_;
    top_ = std::clamp(top_, 0, last_top_);
  }

 private:
  int top_ = 0;
  int last_top_ = 0;
  int height_ = 0;
};

void print_once(const LiveRun& run) {
  const Screen screen = current_screen();
  const Page page = lay_out(run, screen);
  std::string text = page.title.text(screen) + "\n\n";
  for (const Line& line : page.body) text += line.text(screen) + '\n';
  print(format("{}\n{}\n", text, Line().add(page.caption).text(screen)));
}

}  // namespace

void show(LiveRun& run) {
  end_read_progress();
  if (!has_screen()) return print_once(run);
  Terminal terminal;
  Viewport viewport;
  for (Nanos due = monotonic_now() + kSecond;;) {
    const Screen screen = current_screen();
    if (!terminal.draw(viewport.rows_of(lay_out(run, screen), screen))) return;
    for (const Key key : terminal.wait_for_keys(due)) {
      if (key == Key::Quit) return;
      viewport.scroll(key);
    }
    if (monotonic_now() < due) continue;
    run.update();
    due = monotonic_now() + kSecond;
  }
}

}  // namespace rv::top
