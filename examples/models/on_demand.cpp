#include <iostream>
#include <tenure/tenure.hpp>

struct Model {
  explicit Model(std::string language) : name(std::move(language)) { std::cout << "loading " << name << '\n'; }
  ~Model() { std::cout << "unloading " << name << '\n'; }

  std::string name;
  std::vector<char> weights = std::vector<char>(40 << 20, 1);
};

int main() {
  tenure::Models<Model> models("64M");
  for (const char* name : {"english", "german"}) {
    models.add(name, [=] { return std::make_unique<Model>(name); }, {"40M"});
  }
  for (const char* name : {"english", "english", "german", "german"}) {
    const auto model = models.lease(name);
    std::cout << "using " << model->name << '\n';
  }
}
