#include "credence/datasets/readers/image_reader.h"

#include <atomic>
#include <cmath>
#include <cstdlib>
#include <fstream>
#include <map>
#include <sstream>
#include <stdexcept>
#include <thread>

#include <fmt/format.h>
#include <fmt/ranges.h>
#include <gmock/gmock.h>
#include <netinet/in.h>
#include <png.h>
#include <sys/socket.h>
#include <unistd.h>
#include <zlib.h>

#include "credence/datasets/output_file.h"
#include "credence/datasets/readers/download.h"
#include "credence/datasets/readers/png.h"

namespace credence {
namespace {

namespace fs = std::filesystem;
using ::testing::AllOf;
using ::testing::HasSubstr;
using ::testing::ThrowsMessage;

std::string idx_bytes(const std::vector<std::uint32_t>& sizes, std::string_view values) {
  std::string bytes{0, 0, 8, static_cast<char>(sizes.size())};
  for (const auto size : sizes) {
    for (const unsigned shift : {24U, 16U, 8U, 0U}) bytes += static_cast<char>(size >> shift);
  }
  return bytes.append(values);
}

std::string idx_pixel(char value) { return idx_bytes({1, 1, 1}, {&value, 1}); }

std::string gzip_bytes(std::string plain) {
  z_stream stream{};
  deflateInit2(&stream, 1, Z_DEFLATED, MAX_WBITS + 16, 8, Z_DEFAULT_STRATEGY);
  std::string packed(deflateBound(&stream, plain.size()), '\0');
  stream.next_in = reinterpret_cast<Bytef*>(plain.data());
  stream.avail_in = static_cast<uInt>(plain.size());
  stream.next_out = reinterpret_cast<Bytef*>(packed.data());
  stream.avail_out = static_cast<uInt>(packed.size());
  deflate(&stream, Z_FINISH);
  deflateEnd(&stream);
  return packed.substr(0, stream.total_out);
}

// One row of pixels, with their channels interleaved.
std::string png_row(png_uint_32 format, const std::vector<std::uint8_t>& values) {
  png_image image{};
  image.version = PNG_IMAGE_VERSION;
  image.format = format;
  image.width = static_cast<png_uint_32>(values.size() / PNG_IMAGE_PIXEL_SIZE(format));
  image.height = 1;
  png_alloc_size_t size = 1024;
  std::string bytes(size, '\0');
  EXPECT_TRUE(png_image_write_to_memory(&image, bytes.data(), &size, 0, values.data(), 0, nullptr));
  return bytes.substr(0, size);
}

std::string png_pixel(std::uint8_t value) { return png_row(PNG_FORMAT_GRAY, {value}); }

class ReadImages : public ::testing::Test {
 protected:
  void TearDown() override { fs::remove_all(folder_); }

  void put(const std::string& name, std::string_view bytes) const {
    fs::create_directories((folder_ / name).parent_path());
    write_file(folder_ / name, bytes);
  }

  // "1x2x3: pixels [label] _", or else the message that refuses the input.
  [[nodiscard]] std::string read(const std::string& name = "", Part part = Part::training) const try {
    const Table table = read_images(folder_ / name, part);
    if (!table.images) return "no images";
    const auto& [shape, pixels] = *table.images;
    auto text =
        fmt::format("{}x{}x{}: {}", shape.channels, shape.height, shape.width, fmt::join(pixels, " "));
    if (const Column* labels = table.find("label")) {
      for (const double code : labels->values)
        text += std::isnan(code) ? " _" : " [" + labels->levels.at(static_cast<std::size_t>(code)) + "]";
    }
    return text;
  } catch (const std::invalid_argument& error) {
    return error.what();
  }

  [[nodiscard]] std::string read_one(const std::string& name, std::string_view bytes) const {
    put(name, bytes);
    return read(name);
  }

  const fs::path folder_ = ::testing::TempDir() + fmt::format("credence_images_{}", getpid());
};

TEST_F(ReadImages, KnowsItsInputsByName) {
  put("a.csv", "x\n1\n");
  for (const char* name : {"", "a.PNG", "a.jpg", "t10k-images.idx3-ubyte.gz"})
    EXPECT_TRUE(names_images(folder_ / name)) << name;
  for (const char* name : {"a.csv", "a.csv.gz", "mnist"}) EXPECT_FALSE(names_images(folder_ / name)) << name;
  EXPECT_TRUE(names_images("mnist"));
  EXPECT_THAT(read("gone-idx3-ubyte"), HasSubstr("gone-idx3-ubyte: No such file"));
}

TEST_F(ReadImages, TakesTheIdxFilesOfAPartInAnySpelling) {
  put("emnist-digits-train-images-idx3-ubyte.gz", gzip_bytes(idx_bytes({2, 1, 2}, "\1\2\3\xff")));
  put("EMNIST-digits-train-labels.idx1-ubyte", idx_bytes({2}, "\12\2"));
  EXPECT_EQ(read("", Part::test), "1x1x2: 1 2 3 255 [10] [2]");
  put("T10K-images.idx3-ubyte", idx_pixel(7));
  put("T10K-images.idx3-ubyte.gz", gzip_bytes(idx_pixel(7)));
  EXPECT_EQ(read(), "1x1x2: 1 2 3 255 [10] [2]");
  EXPECT_EQ(read("", Part::test), "1x1x1: 7");
  EXPECT_EQ(read("emnist-digits-train-images-idx3-ubyte.gz", Part::test), read());
  EXPECT_THAT(read_images(folder_).columns.at(0).levels, ::testing::ElementsAre("2", "10"));
}

TEST_F(ReadImages, ListsIdxFilesThatFitAlike) {
  put("a-train-images-idx3-ubyte", idx_pixel(1));
  put("b-train-images-idx3-ubyte", idx_pixel(2));
  for (const Part part : {Part::training, Part::test})
    EXPECT_THAT(read("", part), HasSubstr("a-train-images-idx3-ubyte, b-train-images-idx3-ubyte"));
}

TEST_F(ReadImages, RefusesDamagedIdxFiles) {
  const std::string packed = gzip_bytes(idx_bytes({1, 300, 300}, std::string(90'000, 'a')));
  std::string altered = packed;
  altered[altered.size() - 6] ^= 1;
  for (const auto& [bytes, message] : std::map<std::string, std::string>{
           {"", "ends inside"},
           {idx_pixel(1).substr(0, 10), "ends inside"},
           {idx_bytes({1}, "a"), "not an IDX file of images"},
           {idx_bytes({1, 2, 2}, "abc"), "promises 4 bytes of data, but it holds 3"},
           {idx_bytes({1, 2, 2}, "abcde"), "holds more"},
           {idx_bytes({2000, 2000, 2000}, "a"), "holds 1"},
           {idx_bytes({0, 2, 2}, ""), "no pixels"},
           {idx_bytes({1, 2, 0}, ""), "no pixels"},
           {idx_bytes({1, 2049, 2048}, ""), "limit of 4194304"},
           {idx_bytes({1, ~0U, ~0U}, ""), "limit of 4194304"},
           {idx_bytes({~0U, 28, 28}, ""), "limit of 8 GiB"},
           {packed.substr(0, packed.size() / 2), "cut short"},
           {packed.substr(0, packed.size() - 1), "cut short"},
           {altered, "damaged"}}) {
    EXPECT_THAT(read_one("images-idx3-ubyte", bytes),
                AllOf(HasSubstr("images-idx3-ubyte"), HasSubstr(message)));
  }
  put("labels-idx1-ubyte", idx_bytes({2}, "ab"));
  EXPECT_THAT(read_one("images-idx3-ubyte", idx_pixel(1)), HasSubstr("labels-idx1-ubyte: it has 2 labels"));
}

TEST_F(ReadImages, LabelsPngFilesByTheirSubfolder) {
  put("train/b.png", png_pixel(4));
  put("train/a.PNG", png_pixel(3));
  put("car/old/z.png", png_pixel(1));
  put("loose.png", png_pixel(2));
  for (const char* name : {"car/._z.png", ".cache/a.jpg", "notes.txt"}) put(name, "not an image");
  EXPECT_EQ(read(), "1x1x1: 1 2 3 4 [car] _ [train] [train]");
  EXPECT_EQ(read("train"), "1x1x1: 3 4");
}

TEST_F(ReadImages, TakesTrainAndTestSubfoldersAsParts) {
  put("Train/cat/a.png", png_pixel(1));
  EXPECT_EQ(read("", Part::test), "1x1x1: 1 [cat]");
  put("val/cat/a.png", png_pixel(2));
  EXPECT_THAT(read("", Part::test), HasSubstr("no subfolder 'test'"));
  put("test/dog/a.png", png_pixel(3));
  EXPECT_EQ(read(), "1x1x1: 1 [cat]");
  EXPECT_EQ(read("", Part::test), "1x1x1: 3 [dog]");
}

TEST_F(ReadImages, BringsPngFormatsToOne) {
  EXPECT_EQ(read_one("a.png", png_row(PNG_FORMAT_GA, {9, 255, 9, 0})), "1x1x2: 9 255");
  put("b.png", png_row(PNG_FORMAT_RGBA, {1, 2, 3, 255, 4, 5, 6, 0}));
  EXPECT_EQ(read(), "3x1x2: 9 255 9 255 9 255 1 255 2 255 3 255");
}

TEST_F(ReadImages, RefusesWhatIsNoSetOfPngFiles) {
  put("notes.txt", "");
  EXPECT_THAT(read(), HasSubstr("no PNG images"));
  put("a.png", png_pixel(1));
  put("b.png", png_row(PNG_FORMAT_GRAY, {1, 2}));
  EXPECT_THAT(read(), AllOf(HasSubstr("b.png: it has 2x1"), HasSubstr("a.png has 1x1")));
  put("a2.jpeg", "");
  EXPECT_THAT(read(), HasSubstr("a2.jpeg: only PNG"));
  EXPECT_THAT(read_one("c.png", "text"), HasSubstr("c.png: it is not a readable PNG"));
  EXPECT_THAT(read_one("c.png", png_pixel(1).substr(0, png_pixel(1).size() - 20)),
              HasSubstr("not a readable PNG"));
  const Images large{{1, 2049, 2048}, std::vector<std::uint8_t>(std::size_t{2049} * 2048)};
  EXPECT_THAT(read_one("c.png", png_grid(large, 1)), HasSubstr("limit of 4194304"));
}

TEST_F(ReadImages, ReadsBackAGrid) {
  EXPECT_EQ(read_one("a.png", png_grid({{1, 1, 1}, {1, 2, 3}}, 2)),
            "1x4x4: 1 128 128 2 128 128 128 128 128 128 128 128 3 128 128 128");
  EXPECT_EQ(read_one("a.png", png_grid({{1, 2, 2}, {1, 2, 3, 4}}, 8)), "1x2x2: 1 2 3 4");
  EXPECT_EQ(read_one("a.png", png_grid({{3, 1, 1}, {1, 2, 3, 4, 5, 6}}, 2)),
            "3x1x4: 1 128 128 4 2 128 128 5 3 128 128 6");
  EXPECT_THROW(png_grid({}, 1), std::invalid_argument);
  EXPECT_THROW(png_grid({{1, 1, 1}, {1}}, 0), std::invalid_argument);
}

// Sets a variable of the environment for as long as it lives.
class ScopedVariable {
 public:
  ScopedVariable(const char* name, const std::string& value) : name_(name) {
    if (const char* old = std::getenv(name)) old_ = old;
    setenv(name, value.c_str(), 1);
  }
  ScopedVariable(const ScopedVariable&) = delete;
  ScopedVariable& operator=(const ScopedVariable&) = delete;
  ~ScopedVariable() { old_ ? setenv(name_, old_->c_str(), 1) : unsetenv(name_); }

 private:
  const char* name_;
  std::optional<std::string> old_;
};

// Gives every request on a loopback port the same reply.
class LoopbackServer {
 public:
  LoopbackServer(int status, const std::string& body, std::size_t bytes_withheld = 0) {
    sockaddr_in address{};
    address.sin_family = AF_INET;
    address.sin_addr.s_addr = htonl(INADDR_LOOPBACK);
    socklen_t size = sizeof address;
    auto* generic = reinterpret_cast<sockaddr*>(&address);
    if (bind(socket_, generic, size) != 0 || listen(socket_, 1) != 0 ||
        getsockname(socket_, generic, &size) != 0)
      throw std::runtime_error("cannot listen on a loopback port");
    url = fmt::format("http://127.0.0.1:{}/data", ntohs(address.sin_port));
    thread_ = std::thread(&LoopbackServer::serve, this,
                          fmt::format("HTTP/1.1 {} X\r\nContent-Length: {}\r\n\r\n{}", status,
                                      body.size() + bytes_withheld, body));
  }
  ~LoopbackServer() {
    shutdown(socket_, SHUT_RDWR);
    thread_.join();
    ::close(socket_);
  }

  std::string url;
  std::atomic<int> requests = 0;

 private:
  void serve(const std::string& reply) {
    for (int client = 0; (client = accept(socket_, nullptr, nullptr)) >= 0; ::close(client)) {
      std::string request;
      for (char c = 0; !request.ends_with("\r\n\r\n") && recv(client, &c, 1, 0) == 1;) request += c;
      ++requests;
      send(client, reply.data(), reply.size(), MSG_NOSIGNAL);
    }
  }

  ScopedVariable no_proxy_{"no_proxy", "127.0.0.1"};
  int socket_ = socket(AF_INET, SOCK_STREAM, 0);
  std::thread thread_;
};

TEST_F(ReadImages, FindsMnistInTheCacheOrSaysWhatToDo) {
  const LoopbackServer server(404, "");
  const ScopedVariable url("CREDENCE_MNIST_URL", server.url);
  const ScopedVariable caches("XDG_CACHE_HOME", folder_);
  for (const char* part : {"train", "t10k"}) {
    put(fmt::format("credence/mnist/{}-images-idx3-ubyte.gz", part), gzip_bytes(idx_pixel(1)));
    put(fmt::format("credence/mnist/{}-labels-idx1-ubyte.gz", part), gzip_bytes(idx_bytes({1}, "\1")));
  }
  {
    const ScopedVariable unset("CREDENCE_CACHE", "");
    EXPECT_EQ(read_images("mnist").rows(), 1);
  }
  const ScopedVariable cache("CREDENCE_CACHE", folder_ / "empty");
  EXPECT_THAT([] { read_images("mnist"); }, ThrowsMessage<std::runtime_error>(HasSubstr("pass that folder")));
}

#ifdef CREDENCE_DOWNLOADS

class Download : public ReadImages {
 protected:
  void from(const LoopbackServer& server) const {
    const readers::RemoteFile abc{"abc.gz",
                                  "ba7816bf8f01cfea414140de5dae2223b00361a396177a9cb410ff61f20015ad"};
    readers::download_missing(server.url, {&abc, 1}, folder_);
  }

  void expect_failure(const LoopbackServer& server, const std::string& message) const {
    EXPECT_THAT([&] { from(server); },
                ThrowsMessage<std::runtime_error>(AllOf(HasSubstr("/data/abc.gz"), HasSubstr(message))));
    EXPECT_TRUE(fs::is_empty(folder_));
  }
};

TEST_F(Download, HappensOnce) {
  const LoopbackServer server(200, gzip_bytes("abc"));
  from(server);
  from(server);
  EXPECT_EQ(server.requests, 1);
  std::ostringstream saved;
  saved << std::ifstream(folder_ / "abc.gz", std::ios::binary).rdbuf();
  EXPECT_EQ(saved.str(), gzip_bytes("abc"));
}

TEST_F(Download, LeavesNothingWhenItFails) {
  expect_failure({200, gzip_bytes("abd")}, "SHA-256");
  expect_failure({200, gzip_bytes("abc") + gzip_bytes("more")}, "SHA-256");
  expect_failure({200, "<html>"}, "SHA-256");
  expect_failure({404, gzip_bytes("abc")}, "error: 404");
  expect_failure({200, gzip_bytes("abc"), 1}, "failed");
  expect_failure({200, std::string(readers::kMaxDownloadBytes + 1, 'a')}, "limit of 64 MiB");
}

#endif

}  // namespace
}  // namespace credence
