// A scalar Hilbert encoder that looks up three levels a step: the same curve as ours, in 3D with 63 bits.
#pragma once

#include <cellfold/hilbert.h>

#include <algorithm>
#include <array>
#include <vector>
#ifdef __BMI2__
#include <immintrin.h>
#endif

class TableEncoder {
  public:
    // A state is told by where the curve goes below it. `examples` has a cell in each state, with its depth in steps.
    TableEncoder() {
        std::vector<std::array<uint32_t, 4>> examples = {{0, 0, 0, 0}};
        std::vector<uint64_t> states = {signature(examples[0])};
        for (size_t state = 0; state < states.size(); state++)
            for (uint32_t bits = 0; bits < 512; bits++) {
                auto cell = examples[state];
                uint32_t low[3];
                cellfold_morton_cell(3, 3, bits, low);
                for (int a = 0; a < 3; a++) cell[a] = cell[a] << 3 | low[a];
                cell[3]++;
                const size_t next = std::find(states.begin(), states.end(), signature(cell)) - states.begin();
                if (next == states.size()) states.push_back(signature(cell)), examples.push_back(cell);
                table.push_back(uint16_t(next << 9 | (cellfold_hilbert_key(3, 3 * cell[3], cell.data()) & 511)));
            }
    }

    // Points lie in a cube of side 2^21 from zero.
    void encode(const float *xyz, size_t count, uint64_t *keys) const {
        const uint16_t *steps = table.data();
        for (size_t i = 0; i < count; i++, xyz += 3) {
            const uint32_t cell[3] = {uint32_t(xyz[0]), uint32_t(xyz[1]), uint32_t(xyz[2])};
            const uint64_t morton = interleave(cell);
            uint64_t key = 0, entry = 0;
            for (int shift = 54; shift >= 0; shift -= 9) {
                entry = steps[(entry & ~511) | (morton >> shift & 511)];
                key = key << 9 | (entry & 511);
            }
            keys[i] = key;
        }
    }

  private:
    std::vector<uint16_t> table;

    static uint64_t signature(std::array<uint32_t, 4> cell) {
        uint64_t digits = 0;
        for (uint32_t octant = 0; octant < 8; octant++) {
            const uint32_t child[3] = {2 * cell[0] + octant / 4, 2 * cell[1] + octant / 2 % 2,
                                       2 * cell[2] + octant % 2};
            digits = digits << 3 | (cellfold_hilbert_key(3, 3 * cell[3] + 1, child) & 7);
        }
        return digits;
    }

    static uint64_t interleave(const uint32_t *cell) {
#ifdef __BMI2__
        const uint64_t every_third = 0x1249249249249249;
        return _pdep_u64(cell[0], every_third << 2) | _pdep_u64(cell[1], every_third << 1) |
               _pdep_u64(cell[2], every_third);
#else
        return cellfold_morton_key(3, cell);
#endif
    }
};
