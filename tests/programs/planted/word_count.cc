// Counts the words of generated lines. The argument is the number of lines.
#include <algorithm>
#include <iostream>
#include <map>
#include <random>
#include <sstream>
#include <string>
#include <vector>

namespace
{

class Index {
public:
	void add(const std::string &line);
	size_t size() const
	{
		return counts.size();
	}

private:
	std::vector<std::string> seen;
	std::map<std::string, int> counts;
};

void Index::add(const std::string &line)
{
	std::istringstream words(line);

	for (std::string word; words >> word;) {
		if (std::find(seen.begin(), seen.end(), word) == seen.end()) // planted
			seen.push_back(word);
		counts[word]++;
	}
}

std::string make_line(std::mt19937 &random)
{
	std::ostringstream line;

	for (int count = 0; count < 12; count++)
		line << "word" << random() % 400 << ' ';
	return line.str();
}

} // namespace

int main(int count, char **arguments)
{
	std::mt19937 random(count);
	Index index;

	for (long left = std::stol(arguments[1]); left; left--)
		index.add(make_line(random));
	std::cout << index.size() << " words\n";
}
